/* Samples that wait for the managed frames which a runtime gives at its next safe point. */
#pragma once

#include "collect/check.h"
#include "support/array.h"

struct waiting_record {
    struct record_head *copy; /* a sample, or the frames for some */
    bool is_new;              /* it came with the latest drain */
    uint32_t completion;      /* a sample's frames, counted from 1, while they are being matched */
};

/* A zeroed one is empty. */
struct waiting {
    ARRAY(struct waiting_record) records;
    size_t bytes;
};

void waiting_free(struct waiting *waiting);

/* Keeps a copy of a checked sample that awaits frames. False if there is no room. */
bool waiting_add_sample(struct waiting *waiting, const struct checked_sample *sample);

/* Checks a RECORD_MANAGED and keeps a copy. False if it is corrupt. */
bool waiting_add_frames(struct waiting *waiting, const struct record_head *record);

/* Passes on each sample that has its frames, merged, and each that will not get them, marked. With
 * `all` none stays. Call it once for each drain; `now_ns` is on the program's clock. */
void waiting_release(struct waiting *waiting, uint64_t now_ns, bool all,
                     void (*take)(void *context, const struct checked_sample *sample),
                     void *context);
