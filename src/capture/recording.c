#include "capture/recording.h"

struct recording_anchor *_Atomic recording_anchor;

struct recording *recording_acquire(void)
{
    struct recording_anchor *anchor = recording_anchor;
    if (!anchor || !atomic_load_explicit(&anchor->recording, memory_order_relaxed))
        return NULL;
    anchor->holders++;
    struct recording *recording = anchor->recording;
    if (!recording)
        anchor->holders--;
    return recording;
}

void recording_release(void)
{
    atomic_fetch_sub_explicit(&recording_anchor->holders, 1, memory_order_release);
}

bool recording_write_within(const struct recording *recording, const struct record_head *record,
                            unsigned lane_count)
{
    /* Everyone starts at the first lane, so that the others never become resident in a quiet
     * program. A lane is held only for one copy. */
    for (unsigned lane = 0; lane < lane_count; lane++) {
        if (ring_append(region_lane(recording->region, lane), record)) {
            region_tell_reader(recording->region);
            return true;
        }
    }
    return false;
}
