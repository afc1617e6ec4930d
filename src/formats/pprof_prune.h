/* A pprof file's `drop_frames` and `keep_frames`: the functions, such as an allocator's own, that
 * its writer wants left out with all that they call. */
#pragma once

#include <regex.h>
#include <stdbool.h>

struct pprof_prune {
    regex_t drop, keep;
    bool has_drop, has_keep;
};

/* Either pattern may be empty. Unless both are plain (docs/reading.md), nothing is dropped. */
void pprof_prune_init(struct pprof_prune *prune, const char *drop, const char *keep);

bool pprof_prune_drops(const struct pprof_prune *prune, const char *function_name);

/* Also takes a zeroed one. */
void pprof_prune_free(struct pprof_prune *prune);
