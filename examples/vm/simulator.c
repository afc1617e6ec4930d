/* A simulated CPU whose machine code is the bytecode. It has a link register and a stack of its
 * own, as an Arm processor simulated on x86 would. */
#include "vm.h"

#include <stdlib.h>

/* Volatile, since the handler may look between any two of our own instructions. */
struct cpu {
    const struct instruction *volatile pc; /* NULL while it is stopped */
    const struct instruction *volatile lr;
    const struct instruction *volatile *volatile sp;
    /* The stack pointer and the pc cannot change as one, so for a moment these stand in. */
    const struct instruction *volatile *volatile old_sp;
    const struct instruction *volatile old_pc;
    const void *volatile position;
    const struct instruction *volatile stack[MAX_CALLS];
};

static int describe_cpu(void *data, const struct lark_registers *registers,
                        struct lark_simulated_cpu *out)
{
    (void)registers;
    const struct cpu *cpu = data;
    const struct instruction *old_pc = cpu->old_pc;
    *out = (struct lark_simulated_cpu){
        .pc = (uintptr_t)(old_pc ? old_pc : cpu->pc),
        .sp = (uintptr_t)(old_pc ? cpu->old_sp : cpu->sp),
        .lr = (uintptr_t)cpu->lr,
        .stack = (const void *)cpu->stack,
        .stack_bytes = sizeof cpu->stack,
        .position = cpu->position,
    };
    return out->pc != 0;
}

static void move(struct cpu *cpu, const struct instruction *pc, int sp_change)
{
    cpu->old_sp = cpu->sp;
    cpu->old_pc = cpu->pc;
    cpu->sp += sp_change;
    cpu->pc = pc;
    cpu->old_pc = NULL;
}

static void simulate(struct vm *vm, int32_t word)
{
    struct cpu *cpu = vm->engine_state;
    const struct script *script = &vm->script;
    char local;
    value *top = vm->stack;
    cpu->position = &local;
    cpu->sp = cpu->stack + MAX_CALLS;
    cpu->lr = NULL;
    cpu->pc = &script->code[script->words[word].start];
    for (const struct instruction *pc; (pc = cpu->pc);) {
        if (pc->opcode == OP_ENTER) {
            if (cpu->sp == cpu->stack)
                die("calls go too deep");
            cpu->sp[-1] = cpu->lr;
            move(cpu, pc + 1, -1);
        } else if (pc->opcode == OP_RETURN) {
            move(cpu, *cpu->sp, 1);
        } else if (pc->opcode == OP_CALL) {
            cpu->lr = pc + 1;
            cpu->pc = &script->code[script->words[pc->operand].start];
        } else {
            cpu->pc = execute(vm, pc, &top);
        }
    }
    cpu->position = NULL;
}

static void register_word(const struct script *script, const struct word *word)
{
    /* The return address is in the link register until OP_ENTER has pushed it. */
    static const struct lark_code_rule rules[] = {
        {.offset = 0},
        {.offset = sizeof(struct instruction), .caller_sp = 8, .return_offset = -8},
    };
    struct lark_code_line lines[MAX_CODE];
    uint32_t count = (uint32_t)(word->end - word->start);
    for (uint32_t i = 0; i < count; i++)
        lines[i] = (struct lark_code_line){.offset = i * sizeof(struct instruction),
                                           .line = script->code[word->start + i].line};
    lark_code_register(&(struct lark_code){
        .size = sizeof(struct lark_code),
        .start = &script->code[word->start],
        .code_bytes = count * sizeof(struct instruction),
        .function = word->function,
        .lines = lines,
        .line_count = count,
        .rules = rules,
        .rule_count = 2,
    });
}

static void start(struct vm *vm)
{
    for (int32_t word = 0; word < vm->script.word_count; word++)
        register_word(&vm->script, &vm->script.words[word]);
    vm->engine_state = allocate(sizeof(struct cpu));
    lark_thread_set_hooks(&(struct lark_hooks){.size = sizeof(struct lark_hooks),
                                               .data = vm->engine_state,
                                               .simulated_cpu = describe_cpu});
}

static void stop(struct vm *vm)
{
    lark_thread_set_hooks(NULL);
    for (int32_t word = 0; word < vm->script.word_count; word++)
        lark_code_retire(&vm->script.code[vm->script.words[word].start]);
    free(vm->engine_state);
}

const struct engine simulator = {"simulator", start, simulate, stop};
