#include "capture/managed.h"

#include "capture/code_table.h"
#include "capture/memory.h"
#include "capture/modules.h"
#include "wire/frame.h"

#include <string.h>

/* The native function last looked up, since an interpreter names the same one again and again. */
struct function_range {
    const void *code;
    uint64_t first_frame;
    uint64_t size;
};

static struct function_range find_function(const struct recording *recording, const void *code)
{
    const struct unwind_module *module = modules_find(recording, (uintptr_t)code);
    uint64_t start;
    uint64_t end;
    if (!module || !unwind_function_bounds(module, (uintptr_t)code, &start, &end))
        return (struct function_range){.code = code};
    return (struct function_range){code, start + module->frame_offset, end - start};
}

uint32_t managed_convert(const struct recording *recording, const struct lark_frame *frames,
                         size_t count, struct managed_entry *entries, uint32_t capacity)
{
    struct function_range runner = {0};
    uint32_t stored = count < capacity ? (uint32_t)count : capacity;
    for (uint32_t i = 0; i < stored; i++) {
        const struct lark_frame *frame = &frames[i];
        struct managed_entry entry = {.place = (uintptr_t)frame->position};
        if (frame->function)
            entry.frame = frame_managed(frame->function % RECORD_MAX_FUNCTIONS, frame->line);
        else
            entry.frame = modules_frame(recording, (uintptr_t)frame->code);
        if (!frame->position && frame->code) {
            if (frame->code != runner.code)
                runner = find_function(recording, frame->code);
            entry.place = runner.first_frame;
            entry.code_bytes = runner.size;
        }
        entries[i] = entry;
    }
    if (stored < count)
        entries[stored - 1] =
            (struct managed_entry){.frame = frame_make(FRAME_MARK, MARK_TRUNCATED)};
    return stored;
}

static bool read_simulated(const struct lark_simulated_cpu *cpu, uintptr_t address, uintptr_t *out)
{
    uintptr_t offset = address - (uintptr_t)cpu->stack;
    if (offset >= cpu->stack_bytes || cpu->stack_bytes - offset < sizeof *out)
        return false;
    memcpy(out, (const char *)cpu->stack + offset, sizeof *out);
    return true;
}

/* Moves the CPU to the caller of the code at `address`. False at the end of the stack. */
static bool step_simulated(struct lark_simulated_cpu *cpu, uintptr_t address)
{
    enum { WORD = sizeof(uintptr_t) };
    struct unwind_simple_rule rule = {true, 2 * WORD, -WORD, -2 * WORD};
    code_table_rule(address, &rule);
    uintptr_t caller_sp = (rule.cfa_from_fp ? cpu->fp : cpu->sp) + (intptr_t)rule.cfa_offset;
    cpu->pc = cpu->lr;
    cpu->lr = 0;
    if (caller_sp < cpu->sp || (caller_sp == cpu->sp && rule.return_offset))
        return false;
    cpu->sp = caller_sp;
    if (rule.return_offset &&
        !read_simulated(cpu, caller_sp + (intptr_t)rule.return_offset, &cpu->pc))
        return false;
    if (rule.fp_offset && !read_simulated(cpu, caller_sp + (intptr_t)rule.fp_offset, &cpu->fp))
        return false;
    return cpu->pc != 0;
}

static int walk_simulated(struct lark_simulated_cpu cpu, struct lark_frame *frames, int capacity)
{
    int count = 0;
    for (uintptr_t address = cpu.pc; count < capacity; address = cpu.pc - 1) {
        frames[count++] = (struct lark_frame){.code = memory_at(address), .position = cpu.position};
        if (!step_simulated(&cpu, address))
            break;
    }
    return count;
}

static int ask_for_safe_point(const struct stack_request *request,
                              const struct lark_registers *state)
{
    const struct lark_hooks *hooks = &request->thread->hooks;
    if (!hooks->request_safe_point || !request->may_wait)
        return MANAGED_MISSED;
    int answer = hooks->request_safe_point(hooks->data, state);
    if (answer < 0)
        return MANAGED_MISSED;
    return answer ? MANAGED_PROMISED : 0;
}

int managed_walk(const struct stack_request *request)
{
    const struct thread_state *thread = request->thread;
    const struct unwind_registers *registers = request->registers;
    struct scratch *scratch = request->scratch;
    const struct lark_hooks *hooks = &thread->hooks;
    struct lark_registers state = {
        .pc = registers->pc,
        .sp = registers->values[UNWIND_SP],
        .fp = registers->values[UNWIND_FP],
#ifdef __aarch64__
        .lr = registers->values[UNWIND_LR],
#endif
        .all = registers->values,
        .ucontext = request->ucontext,
        .transition = memory_at(CONTEXT_LOAD(&CONTEXT_LOAD(&thread->status.context)->transition)),
    };
    struct lark_simulated_cpu cpu = {0};
    bool simulating = hooks->simulated_cpu && hooks->simulated_cpu(hooks->data, &state, &cpu);
    if (simulating) {
        state.pc = cpu.pc;
        state.sp = cpu.sp;
        state.fp = cpu.fp;
        state.lr = cpu.lr;
    }

    /* One more than is kept, to tell a stack that fits from one that was cut. */
    int room = (int)request->depth + 1;
    int count = hooks->request_safe_point ? -1 : 0;
    if (hooks->walk)
        count = hooks->walk(hooks->data, &state, scratch->hook_frames, room);
    else if (simulating)
        count = walk_simulated(cpu, scratch->hook_frames, room);
    if (count < 0)
        return ask_for_safe_point(request, &state);
    return (int)managed_convert(request->recording, scratch->hook_frames, (size_t)count,
                                scratch->entries, request->depth);
}
