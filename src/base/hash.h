/* Fast hashes for tables. Signal-safe; not for secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2545f4914f6cdd1dU) * 0x9e3779b97f4a7c15U;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + (hash << 23 | hash >> 41);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    uint64_t hash = hash_mix(0, size);
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *next++;
    return hash_mix(hash, word);
}
