/* Chooses which of a thread's allocations to sample.
 *
 * The bytes that it allocates are cut into stretches of one interval, and one byte is drawn from
 * each. Every byte then has the same chance whatever the program's pattern, totals are steadier
 * than with independent draws, and there is no floating point, whose flags are the program's. A
 * block of an interval or more stays out of the stretches: it is always taken, at its exact size.
 * Signal-safe. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

/* Zeros make the next block take the slow way, which starts afresh. */
struct sampler {
    uint64_t room_bytes;   /* a smaller block is not sampled; at most one interval */
    uint64_t beyond_bytes; /* with the room: up to the drawn byte, and including it */
    uint64_t rest_bytes;   /* of the stretch, after that byte */
    uint64_t interval_bytes;
    uint64_t random;
};

EXPORTED extern THREAD_LOCAL struct sampler lark_private_sampler;

/* The quick way. If it returns false, the block has not been counted: call sampler_draw(). */
static inline bool sampler_passes(uint64_t size)
{
    if (UNLIKELY(size >= lark_private_sampler.room_bytes))
        return false;
    lark_private_sampler.room_bytes -= size;
    return true;
}

/* Counts a block, and returns the bytes that it stands for, or 0 if it is not sampled. */
uint64_t sampler_draw(uint64_t interval_bytes, uint64_t size);

/* How many blocks of `size` make `bytes`, rounded up or down by chance. */
uint32_t sampler_objects(uint64_t bytes, uint64_t size);
