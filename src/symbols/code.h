/* The description of a piece of generated code, packed into one allocation. It is counted, since
 * code that has moved is in a map more than once. */
#pragma once

#include "symbols/code_map.h"

/* Returns NULL if memory ran out. */
struct code *code_create(const struct code_description *description);
struct code *code_retain(struct code *code);
void code_release(struct code *code);

uint64_t code_serial(const struct code *code);
