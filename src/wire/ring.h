/* A ring of words with one writer at a time and one reader.
 *
 * `head` and `tail` count words for ever, and are reduced to the ring's size on use. The writer
 * fills words from `head` on and publishes `head` last, so a crash leaves no half record in view.
 * The reader copies a record out, then publishes `tail`. Neither trusts the other's number. */
#pragma once

#include "wire/record.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

struct ring_state {
    /* Written by the program. */
    alignas(64) _Atomic uint64_t head;
    _Atomic uint32_t claimed;
    /* Written by the reader. */
    alignas(64) _Atomic uint64_t tail;
};

/* One side's private view of a ring. */
struct ring {
    struct ring_state *state;
    uint64_t *words;
    uint32_t size_words; /* a power of two */
};

/* Appends the record whole. False if another writer holds the ring or there is no room.
 * Context: signal-safe. */
bool ring_append(struct ring ring, const struct record_head *record);

enum ring_result { RING_EMPTY, RING_RECORD, RING_CORRUPT };

/* Copies the record at `*tail` to `out` and moves past it. `*tail` is the reader's own count,
 * which starts at 0. The copy's `words` is between 2 and RECORD_MAX_WORDS; nothing else in it has
 * been checked. RING_CORRUPT means that whatever was in the ring has been dropped. */
enum ring_result ring_read(struct ring ring, uint64_t *tail, uint64_t out[RECORD_MAX_WORDS]);
