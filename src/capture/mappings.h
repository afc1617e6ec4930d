/* The anonymous mappings that the program has asked for. Unlike a block from malloc, one can be
 * given back in parts, or be reserved long before it is used.
 *
 * They are kept as pieces, in no order. A piece's range is one word, so threads that unmap parts of
 * one mapping need no lock. Ranges are in whole pages. Signal-safe. */
#pragma once

#include "capture/blocks.h"

enum { MAPPINGS_PAGE_BYTES = 4096 }; /* the smallest that any kernel uses */

struct mapping {
    uintptr_t start;
    uint64_t size;
    uint64_t number;     /* which its parts share, and which gives the key of its block */
    uint64_t page_bytes; /* what each page stands for in that block; 0 if it is not sampled */
    uint32_t serial;     /* of the recording whose table has the block */
    bool is_reserved;    /* it has never been accessible, and has not been counted */
};

static inline uint64_t mappings_key(const struct mapping *mapping)
{
    return blocks_key(BLOCK_MAPPING, mapping->number << BLOCKS_FILTER_SHIFT);
}

/* False if there is no room. */
bool mappings_add(const struct mapping *mapping);

/* A range, and which of the pieces in it are meant. */
struct mappings_choice {
    uintptr_t start;
    uintptr_t end;
    uint64_t last_number;
    bool only_reserved;
};

bool mappings_overlap(const struct mappings_choice *choice);

/* Takes the range out of the chosen pieces, and calls `visit` with each part that it removes. */
void mappings_cut(const struct recording *recording, const struct mappings_choice *choice,
                  void (*visit)(void *context, const struct mapping *part), void *context);

/* Takes a part that has been removed off its block. */
void mappings_release(const struct recording *recording, const struct mapping *part);
