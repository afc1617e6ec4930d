/* Samples copied out of the history, with everything named. It shares nothing with the run. */
#pragma once

#include "profile/profile.h"
#include "stacklark_profile.h"

struct snapshot_entry {
    uint64_t time_ns;
    uint64_t isolate_id;
    uint32_t stack;  /* in `profile` */
    uint32_t labels; /* indexes `labelled` */
    struct lark_values values;
};

struct lark_snapshot {
    ARRAY(struct snapshot_entry) entries;
    struct profile *profile;      /* holds the stacks and every text, and no rows */
    struct lark_sample *labelled; /* for each set of labels, a sample that has only those */
    struct pool label_lists;
    ARRAY(struct lark_named_frame) frames;
    uint32_t *first_frames; /* by location; its frames end where those of the next begin */
    ARRAY(struct lark_node *) trees;
};

struct snapshot_stack {
    ARRAY(const struct lark_named_frame *) frames; /* leaf first */
};

/* Replaces what `out` holds with the frames of a stack. False if memory ran out. */
bool snapshot_expand(const lark_snapshot *snapshot, uint32_t stack, struct snapshot_stack *out);

/* The value of a sample's label, or "". */
const char *snapshot_label(const struct lark_sample *sample, const char *key);
