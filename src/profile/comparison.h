/* What changed between two profiles, in their default sample types, and how sure that is. */
#pragma once

#include "profile/costs.h"

struct change {
    struct estimate before, after;
    int64_t delta;
    double margin; /* the true change is within this of `delta`, at the chosen confidence */
    bool is_real;  /* that interval does not hold zero */
};

struct function_change {
    const char *name; /* lives as long as both profiles */
    struct change self, total;
};

struct comparison {
    struct change overall;
    /* Real changes of self cost, then real changes of total cost, then the rest; in each group the
     * largest first. Their margins hold for all functions at once. */
    ARRAY(struct function_change) functions;
};

/* Takes from the names of functions what differs between builds of one source: the suffixes of a
 * compiler's clones, such as .isra.0, and Rust's hashes. Add no function to the profile afterwards.
 * False if memory ran out. */
bool comparison_unify_names(struct profile *profile);

/* Neither profile has negative values, and 0 < confidence < 1. Fills a zeroed comparison, whose
 * `functions.items` the caller frees. False if memory ran out. */
bool comparison_make(const struct profile *before, const struct profile *after, double confidence,
                     struct comparison *out);

/* Whether the cost grew by more than `percent`, and by more than sampling noise. */
bool comparison_grew_above(const struct change *change, double percent);
