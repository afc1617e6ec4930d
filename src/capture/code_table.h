/* The generated code that a runtime has registered, as a handler finds it.
 *
 * Each piece is linked into one chain for every page that it touches. The agent changes chains
 * under its lock, one pointer at a time, and never changes a piece that is linked. A reader counts
 * itself in before it looks, so a piece that has been unlinked can be freed once the count has been
 * seen at zero. Readers are signal-safe and never wait. */
#pragma once

#include "unwind/unwind.h"
#include "wire/code_table.h"

extern struct code_table code_table;

static inline struct code_link *_Atomic *code_table_chain(uint64_t page)
{
    return &code_table.chains[page % CODE_CHAINS];
}

/* The piece that holds `address`, or NULL. The caller is counted in, or holds the agent's lock. */
struct code_piece *code_table_find(uint64_t address);

/* False if no rule was registered for the address. */
bool code_table_rule(uint64_t address, struct unwind_simple_rule *out);

/* Stores the managed frames that the address stands for, innermost inlined one first, and returns
 * how many: 0 if it is in no registered code. */
size_t code_table_frames(uint64_t address, uint64_t *frames, size_t capacity);
