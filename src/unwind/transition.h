/* Walks a stack on which a runtime has marked where native and managed code call each other, so
 * that code which cannot be unwound costs only its own frames. Signal-safe. */
#pragma once

#include "base/hash.h"
#include "unwind/unwind.h"

/* It lies in the frame of the native function at the boundary. Same layout as lark_transition. */
struct unwind_transition {
    uint64_t outer;
    uint64_t pc, sp, fp;
    uint64_t check;
};

enum unwind_transition_kind { UNWIND_ENTRY, UNWIND_EXIT };

/* The check tells the kind, and tells a record from one that a longjmp left to be overwritten. */
static inline uint64_t unwind_transition_check(uint64_t address,
                                               const struct unwind_transition *transition,
                                               enum unwind_transition_kind kind)
{
    return hash_mix(address ^ transition->pc, transition->outer) + kind;
}

/* As unwind_walk(), from the innermost transition on. `trace` must have positions. */
enum unwind_end unwind_walk_across(const struct unwind_target *target,
                                   struct unwind_registers *registers, struct unwind_trace *trace,
                                   uint64_t transition_address);
