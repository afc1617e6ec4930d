#include "embed/history.h"

#include <stdlib.h>
#include <string.h>

static struct sample **slot_at(const struct history *history, size_t position)
{
    return &history->ring.items[(history->oldest + position) % history->ring.count];
}

static bool was_taken(const struct sample *sample)
{
    return sample->quality < QUALITY_UNSAMPLED;
}

/* Leaves the newest position free, unless `sample` itself is the one that has to go. */
static bool make_room(struct history *history, const struct sample *sample)
{
    if (history->ring.count < history->limit)
        return ARRAY_PUSH(&history->ring, NULL);
    struct sample *oldest = *slot_at(history, 0);
    if (sample->time_ns < oldest->time_ns)
        return false;
    history->held_count -= was_taken(oldest);
    history->expired_count += was_taken(oldest);
    history->oldest = (history->oldest + 1) % history->ring.count;
    free(oldest);
    return true;
}

void history_add(struct history *history, const struct sample *sample)
{
    struct sample *copy = sample_copy(sample);
    if (!copy || !make_room(history, sample)) {
        history->expired_count += was_taken(sample);
        free(copy);
        return;
    }
    /* Samples come nearly in order: one is late if its thread was preempted while it took it. */
    size_t position = history->ring.count - 1;
    for (; position > 0 && history_at(history, position - 1)->time_ns > copy->time_ns; position--)
        *slot_at(history, position) = *slot_at(history, position - 1);
    *slot_at(history, position) = copy;
    history->held_count += was_taken(copy);
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->ring.count; i++)
        free(history->ring.items[i]);
    free(history->ring.items);
}

const struct sample *history_at(const struct history *history, size_t position)
{
    return *slot_at(history, position);
}
