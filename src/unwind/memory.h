/* The unwinder's checked views of its target: memory, code and registers. */
#pragma once

#include "base/cursor.h"
#include "unwind/unwind.h"

/* What a step returns, in place of a reason to end, when it has found the caller. */
#define UNWIND_STEPPED UNWIND_END_COUNT

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

static inline bool register_is_known(const struct unwind_registers *registers, uint64_t number)
{
    return number < UNWIND_REGISTERS && (registers->known & REGISTER_BIT(number));
}

static inline bool window_holds(const struct unwind_window *window, uint64_t address, size_t size)
{
    uint64_t offset = address - window->address;
    return offset < window->size && size <= window->size - offset;
}

/* From `address` to the window's end; a failed cursor if `address` is outside. */
static inline struct cursor window_cursor(const struct unwind_window *window, uint64_t address)
{
    uint64_t offset = address - window->address;
    if (offset >= window->size)
        return (struct cursor){.next = window->bytes, .failed = true};
    return cursor_make(window->bytes + offset, window->size - offset);
}

/* The target's address for the next byte of a cursor over `window`. */
static inline uint64_t window_address(const struct unwind_window *window,
                                      const struct cursor *cursor)
{
    return window->address + ((uintptr_t)cursor->next - (uintptr_t)window->bytes);
}

/* A live stack has words that AddressSanitizer forbids, and a wrong rule may lead to them. */
#define READS_STACK __attribute__((no_sanitize("address")))

typedef uint64_t stack_word __attribute__((aligned(1), may_alias));

READS_STACK static inline bool memory_read_word(const struct unwind_target *target,
                                                uint64_t address, uint64_t *out)
{
    const struct unwind_window *stack = &target->stack;
    if (!window_holds(stack, address, sizeof *out))
        return target->read(target->context, address, out, sizeof *out);
    *out = *(const stack_word *)(stack->bytes + (address - stack->address));
    return true;
}

/* Reads code a block at a time, since each read may cost the target a system call. Blocks are
 * aligned, so none reaches into a page that is not needed. Start with only `target` set. */
struct code_reader {
    const struct unwind_target *target;
    uint64_t block_address;
    bool has_block;
    uint8_t block[128];
};

/* The byte at `address`, or -1. */
int code_byte(struct code_reader *code, uint64_t address);

enum { CODE_ANY = 0x100 }; /* in a pattern, matches every byte */

bool code_matches(struct code_reader *code, uint64_t address, const uint16_t *pattern, size_t size);
