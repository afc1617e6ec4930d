/* A small seeded generator. Signal-safe; not for secrets. */
#pragma once

#include "base/hash.h"

static inline uint64_t random_next(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15U;
    return hash_mix(hash_mix(0, *state), 0);
}

/* A number in [0, limit). */
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    return (uint64_t)((__uint128_t)random_next(state) * limit >> 64);
}
