/* Evaluates the DWARF expressions that call frame information may hold. */
#pragma once

#include "unwind/memory.h"

/* `block` is at the expression's length. `cfa`, unless NULL, starts on the stack.
 * Returns UNWIND_STEPPED and sets `*out`, or returns why there is no value. */
enum unwind_end expression_evaluate(const struct unwind_target *target,
                                    const struct unwind_registers *registers, struct cursor block,
                                    const uint64_t *cfa, uint64_t *out);
