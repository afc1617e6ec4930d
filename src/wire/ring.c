#include "wire/ring.h"

#include <string.h>

/* How many of `count` words from `position` on lie before the ring's end. */
static size_t before_wrap(struct ring ring, uint64_t position, size_t count)
{
    size_t room = ring.size_words - (position & (ring.size_words - 1));
    return count < room ? count : room;
}

static void copy_in(struct ring ring, uint64_t position, const uint64_t *words, size_t count)
{
    size_t first = before_wrap(ring, position, count);
    memcpy(ring.words + (position & (ring.size_words - 1)), words, first * sizeof *words);
    if (first < count)
        memcpy(ring.words, words + first, (count - first) * sizeof *words);
}

static void copy_out(struct ring ring, uint64_t position, void *out, size_t count)
{
    uint64_t *words = out;
    size_t first = before_wrap(ring, position, count);
    memcpy(words, ring.words + (position & (ring.size_words - 1)), first * sizeof *words);
    if (first < count)
        memcpy(words + first, ring.words, (count - first) * sizeof *words);
}

bool ring_append(struct ring ring, const struct record_head *record)
{
    if (atomic_exchange_explicit(&ring.state->claimed, 1, memory_order_acquire))
        return false;
    uint64_t head = atomic_load_explicit(&ring.state->head, memory_order_relaxed);
    /* Acquire: the reader has finished with every word before `tail`. */
    uint64_t used = head - atomic_load_explicit(&ring.state->tail, memory_order_acquire);
    bool fits = used <= ring.size_words && record->words <= ring.size_words - used;
    if (fits) {
        copy_in(ring, head, (const uint64_t *)record, record->words);
        atomic_store_explicit(&ring.state->head, head + record->words, memory_order_release);
    }
    atomic_store_explicit(&ring.state->claimed, 0, memory_order_release);
    return fits;
}

enum ring_result ring_read(struct ring ring, uint64_t *tail, uint64_t out[RECORD_MAX_WORDS])
{
    enum { HEAD_WORDS = sizeof(struct record_head) / sizeof *out };
    uint64_t used = atomic_load_explicit(&ring.state->head, memory_order_acquire) - *tail;
    if (used == 0)
        return RING_EMPTY;

    struct record_head record = {0};
    if (used >= HEAD_WORDS && used <= ring.size_words)
        copy_out(ring, *tail, &record, HEAD_WORDS);
    bool sound =
        record.words >= HEAD_WORDS && record.words <= used && record.words <= RECORD_MAX_WORDS;
    if (sound) {
        memcpy(out, &record, sizeof record);
        copy_out(ring, *tail + HEAD_WORDS, out + HEAD_WORDS, record.words - HEAD_WORDS);
    }
    *tail += sound ? record.words : used;
    atomic_store_explicit(&ring.state->tail, *tail, memory_order_release);
    return sound ? RING_RECORD : RING_CORRUPT;
}
