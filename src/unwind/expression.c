#include "unwind/expression.h"

#include "unwind/arch.h"

enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* then signed and unsigned in turn, of 1, 2, 4 and 8 bytes */
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

enum { MAX_DEPTH = 12, MAX_OPERATIONS = 256 };

/* Every failure fails `code`, which ends the evaluation. */
struct evaluation {
    const struct unwind_target *target;
    const struct unwind_registers *registers;
    struct cursor whole;
    struct cursor code;
    enum unwind_end failure;
    uint32_t depth;
    uint64_t stack[MAX_DEPTH];
};

static uint64_t fail(struct evaluation *state, enum unwind_end reason)
{
    if (!state->code.failed)
        state->failure = reason;
    cursor_fail(&state->code);
    return 0;
}

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < MAX_DEPTH)
        state->stack[state->depth++] = value;
    else
        fail(state, UNWIND_BAD_RULE);
}

static uint64_t peek(struct evaluation *state, uint32_t index)
{
    return index < state->depth ? state->stack[state->depth - 1 - index]
                                : fail(state, UNWIND_BAD_RULE);
}

static uint64_t pop(struct evaluation *state)
{
    return state->depth > 0 ? state->stack[--state->depth] : fail(state, UNWIND_BAD_RULE);
}

/* Moves the top value down past `count` others. */
static void sink(struct evaluation *state, uint32_t count)
{
    if (count >= state->depth) {
        fail(state, UNWIND_BAD_RULE);
        return;
    }
    for (uint64_t *value = &state->stack[state->depth - 1]; count > 0; count--, value--) {
        uint64_t below = value[-1];
        value[-1] = *value;
        *value = below;
    }
}

static uint64_t register_plus_offset(struct evaluation *state, uint64_t number)
{
    uint64_t offset = (uint64_t)cursor_sleb128(&state->code);
    if (number == ARCH_PC_COLUMN)
        return state->registers->pc + offset;
    if (!register_is_known(state->registers, number))
        return fail(state, number < UNWIND_REGISTERS ? UNWIND_NEED_REGISTER : UNWIND_BAD_RULE);
    return state->registers->values[number] + offset;
}

static uint64_t dereference(struct evaluation *state, size_t size)
{
    uint64_t address = pop(state);
    uint64_t word;
    if (state->code.failed || size == 0 || size > sizeof word)
        return fail(state, UNWIND_BAD_RULE);
    if (!memory_read_word(state->target, address, &word))
        return fail(state, UNWIND_BAD_MEMORY);
    return word & UINT64_MAX >> (64 - 8 * size);
}

static void branch(struct evaluation *state, bool taken)
{
    uint64_t distance = (uint64_t)cursor_signed(&state->code, 2);
    if (!taken || state->code.failed)
        return;
    uint64_t position = state->whole.left - state->code.left;
    state->code = state->whole;
    cursor_take(&state->code, position + distance);
}

static uint64_t constant(struct evaluation *state, uint8_t opcode)
{
    size_t size = (size_t)1 << (opcode - OP_CONST1U) / 2;
    return opcode & 1 ? (uint64_t)cursor_signed(&state->code, size)
                      : cursor_unsigned(&state->code, size);
}

static uint64_t combine(struct evaluation *state, uint8_t opcode)
{
    uint64_t right = pop(state);
    uint64_t left = pop(state);
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_DIV:
        if (right == UINT64_MAX) /* the least number over -1 would trap */
            return -left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right) : fail(state, UNWIND_BAD_RULE);
    case OP_MOD:
        return right ? left % right : fail(state, UNWIND_BAD_RULE);
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_GT:
        return (int64_t)left > (int64_t)right;
    case OP_LE:
        return (int64_t)left <= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    default:
        return fail(state, UNWIND_BAD_RULE);
    }
}

/* The operations that end by pushing one value, which this returns. */
static uint64_t compute(struct evaluation *state, uint8_t opcode)
{
    switch (opcode) {
    case OP_LIT0 ... OP_LIT31:
        return (uint64_t)opcode - OP_LIT0;
    case OP_CONST1U ... OP_CONST8S:
        return constant(state, opcode);
    case OP_CONSTU:
    case OP_CONSTS:
        return cursor_leb128(&state->code, opcode == OP_CONSTS);
    case OP_BREG0 ... OP_BREG31:
        return register_plus_offset(state, (uint64_t)opcode - OP_BREG0);
    case OP_BREGX:
        return register_plus_offset(state, cursor_uleb128(&state->code));
    case OP_DEREF:
        return dereference(state, sizeof(uint64_t));
    case OP_DEREF_SIZE:
        return dereference(state, cursor_byte(&state->code));
    case OP_DUP:
        return peek(state, 0);
    case OP_OVER:
        return peek(state, 1);
    case OP_PICK:
        return peek(state, cursor_byte(&state->code));
    case OP_ABS:
        return (int64_t)peek(state, 0) < 0 ? -pop(state) : pop(state);
    case OP_NEG:
        return -pop(state);
    case OP_NOT:
        return ~pop(state);
    case OP_PLUS_UCONST:
        return pop(state) + cursor_uleb128(&state->code);
    default:
        return combine(state, opcode);
    }
}

static void operate(struct evaluation *state, uint8_t opcode)
{
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_DROP:
        pop(state);
        break;
    case OP_SWAP:
        sink(state, 1);
        break;
    case OP_ROT:
        sink(state, 2);
        break;
    case OP_SKIP:
        branch(state, true);
        break;
    case OP_BRA:
        branch(state, pop(state) != 0);
        break;
    default:
        push(state, compute(state, opcode));
    }
}

enum unwind_end expression_evaluate(const struct unwind_target *target,
                                    const struct unwind_registers *registers, struct cursor block,
                                    const uint64_t *cfa, uint64_t *out)
{
    struct evaluation state = {
        .target = target, .registers = registers, .failure = UNWIND_BAD_RULE};
    state.whole = cursor_split(&block, cursor_uleb128(&block));
    state.code = state.whole;
    if (cfa)
        push(&state, *cfa);

    for (int count = 0; state.code.left > 0; count++) {
        if (count == MAX_OPERATIONS)
            return UNWIND_BAD_RULE;
        operate(&state, cursor_byte(&state.code));
    }
    *out = pop(&state);
    return state.code.failed ? state.failure : UNWIND_STEPPED;
}
