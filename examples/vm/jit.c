/* A JIT for x86-64. Its code keeps no frame pointer, and inlines small words.
 * A word takes the top of the value stack in rdi and the VM in rsi, and returns the new top. */
#include "vm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_INLINED_INSTRUCTIONS = 12, MAX_EMITTED = MAX_CODE * MAX_INLINED_INSTRUCTIONS };
enum { CODE_BYTES = MAX_EMITTED * 32 };

struct jit {
    unsigned char draft[CODE_BYTES];
    unsigned char *code;
    uint32_t size;
    uint32_t entries[MAX_WORDS];

    /* Of the word being compiled. */
    uint32_t start;
    struct lark_code_line lines[MAX_EMITTED];
    struct lark_code_inline inlines[MAX_CODE];
    size_t line_count, inline_count;
};

#define POP "\x48\x8b\x07\x48\x83\xef\x08"  /* mov rax, [rdi]; sub rdi, 8 */
#define PUSH "\x48\x83\xc7\x08\x48\x89\x07" /* add rdi, 8; mov [rdi], rax */
#define TEMPLATE(bytes)          \
    {                            \
        bytes, sizeof(bytes) - 1 \
    }

/* An operand, if there is one, follows the template. */
static const struct {
    const char *bytes;
    uint32_t size;
} templates[] = {
    [OP_ENTER] = TEMPLATE("\x56"),                  /* push rsi */
    [OP_RETURN] = TEMPLATE("\x48\x89\xf8\x5e\xc3"), /* mov rax, rdi; pop rsi; ret */
    [OP_CALL] = TEMPLATE("\xe8"),
    [OP_JUMP] = TEMPLATE("\xe9"),
    [OP_JUMP_IF_ZERO] = TEMPLATE(POP "\x48\x85\xc0\x0f\x84"),
    [OP_PUSH] = TEMPLATE("\x48\x83\xc7\x08\x48\xc7\x07"),
    [OP_DUP] = TEMPLATE("\x48\x8b\x07" PUSH),
    [OP_DROP] = TEMPLATE(POP),
    [OP_SWAP] = TEMPLATE("\x48\x8b\x07\x48\x8b\x57\xf8\x48\x89\x17\x48\x89\x47\xf8"),
    [OP_OVER] = TEMPLATE("\x48\x8b\x47\xf8" PUSH),
    [OP_ADD] = TEMPLATE(POP "\x48\x01\x07"),
    [OP_SUBTRACT] = TEMPLATE(POP "\x48\x29\x07"),
    [OP_LESS] = TEMPLATE(POP "\x31\xd2\x48\x39\x07\x0f\x9c\xc2\x01\xd2\x48\x89\x17"),
    [OP_CONS] = TEMPLATE("\x48\xb8"), /* mov rax, cons_from_code */
};

/* call rax; mov rdi, rax; mov rsi, [rsp] */
static const char call_runtime[] = "\xff\xd0\x48\x89\xc7\x48\x8b\x34\x24";

/* The way out of generated code, marked with an exit frame. */
static value *cons_from_code(value *top, struct vm *vm)
{
    struct lark_transition exit_frame;
    lark_transition_to_native(&exit_frame, (uintptr_t)__builtin_return_address(0),
                              (uintptr_t)__builtin_dwarf_cfa(),
                              *(uintptr_t *)__builtin_frame_address(0));
    top = heap_cons(top, vm);
    lark_transition_end(&exit_frame);
    return top;
}

static void put(struct jit *state, const void *bytes, uint32_t size)
{
    memcpy(state->draft + state->size, bytes, size);
    state->size += size;
}

/* Sets the displacement that ends at `end`. */
static void aim(struct jit *state, uint32_t end, uint32_t target)
{
    uint32_t displacement = target - end;
    memcpy(state->draft + end - sizeof displacement, &displacement, sizeof displacement);
}

static void emit(struct jit *state, struct instruction instruction, uint32_t inlined)
{
    enum opcode opcode = instruction.opcode;
    state->lines[state->line_count++] =
        (struct lark_code_line){state->size - state->start, instruction.line, inlined};
    put(state, templates[opcode].bytes, templates[opcode].size);
    if (opcode >= OP_CALL && opcode <= OP_PUSH)
        put(state, &instruction.operand, sizeof instruction.operand);
    if (opcode == OP_CALL)
        aim(state, state->size, state->entries[instruction.operand]);
    if (opcode == OP_CONS) {
        uintptr_t address = (uintptr_t)cons_from_code;
        put(state, &address, sizeof address);
        put(state, call_runtime, sizeof call_runtime - 1);
    }
}

static bool can_inline(const struct script *script, struct instruction instruction)
{
    if (instruction.opcode != OP_CALL)
        return false;
    const struct word *word = &script->words[instruction.operand];
    for (int32_t i = word->start; i < word->end; i++)
        if (script->code[i].opcode == OP_CALL)
            return false;
    return word->end - word->start <= MAX_INLINED_INSTRUCTIONS;
}

/* Emits what lies between a word's OP_ENTER and its OP_RETURN. */
// NOLINTNEXTLINE(misc-no-recursion): a word that is inlined makes no calls
static void emit_body(struct jit *state, const struct script *script, const struct word *word,
                      uint32_t inlined)
{
    uint32_t offsets[MAX_CODE] = {0};
    for (int32_t i = word->start + 1; i < word->end - 1; i++) {
        struct instruction instruction = script->code[i];
        offsets[i] = state->size;
        if (can_inline(script, instruction)) {
            const struct word *callee = &script->words[instruction.operand];
            state->inlines[state->inline_count++] =
                (struct lark_code_inline){callee->function, instruction.line, inlined};
            emit_body(state, script, callee, (uint32_t)state->inline_count);
        } else {
            emit(state, instruction, inlined);
        }
    }
    offsets[word->end - 1] = state->size;
    for (int32_t i = word->start + 1; i < word->end - 1; i++)
        if (script->code[i].opcode == OP_JUMP || script->code[i].opcode == OP_JUMP_IF_ZERO)
            aim(state, offsets[i + 1], offsets[script->code[i].operand]);
}

static void compile_word(struct jit *state, const struct script *script, int32_t number)
{
    const struct word *word = &script->words[number];
    state->start = state->entries[number] = state->size;
    state->line_count = state->inline_count = 0;
    emit(state, script->code[word->start], 0);
    emit_body(state, script, word, 0);
    emit(state, script->code[word->end - 1], 0);

    uint32_t size = state->size - state->start;
    struct lark_code_rule rules[] = {
        {.offset = 0, .caller_sp = 8, .return_offset = -8},
        {.offset = 1, .caller_sp = 16, .return_offset = -8},       /* after the push */
        {.offset = size - 1, .caller_sp = 8, .return_offset = -8}, /* after the pop */
    };
    lark_code_register(&(struct lark_code){
        .size = sizeof(struct lark_code),
        .start = state->draft + state->start,
        .code_bytes = size,
        .function = word->function,
        .lines = state->lines,
        .line_count = state->line_count,
        .inlines = state->inlines,
        .inline_count = state->inline_count,
        .rules = rules,
        .rule_count = 3,
    });
}

static void start(struct vm *vm)
{
#ifndef __x86_64__
    die("the JIT needs x86-64");
#endif
    LARK_VM_TAG_SCOPE(lark_tag_intern("Compile"));
    struct jit *state = vm->engine_state = allocate(sizeof *state);
    for (int32_t word = 0; word < vm->script.word_count; word++)
        compile_word(state, &vm->script, word);

    state->code = mmap(NULL, CODE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (state->code == MAP_FAILED)
        die("mmap: %m");
    memcpy(state->code, state->draft, state->size);
    mprotect(state->code, CODE_BYTES, PROT_READ | PROT_EXEC);
    for (int32_t word = 0; word < vm->script.word_count; word++)
        lark_code_move(state->draft + state->entries[word], state->code + state->entries[word]);
}

/* The way into generated code, marked with an entry frame. */
static void enter_code(struct vm *vm, int32_t word)
{
    struct jit *state = vm->engine_state;
    value *(*code)(value * top, struct vm * vm) = (void *)(state->code + state->entries[word]);
    struct lark_transition entry_frame;
    lark_transition_to_managed(&entry_frame);
    code(vm->stack, vm);
    lark_transition_end(&entry_frame);
}

static void stop(struct vm *vm)
{
    struct jit *state = vm->engine_state;
    for (int32_t word = 0; word < vm->script.word_count; word++)
        lark_code_retire(state->code + state->entries[word]);
    munmap(state->code, CODE_BYTES);
    free(state);
}

const struct engine jit = {"jit", start, enter_code, stop};
