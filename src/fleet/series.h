/* Pyroscope stores a series for each set of string labels that it is ever sent. This keeps their
 * number bounded for the whole run, whatever the program's labels are, and keeps to its rules for
 * names. Values are admitted as they come, so ask for the heaviest rows first. */
#pragma once

#include "profile/profile.h"

enum {
    SERIES_MAX_KEYS = 10,
    SERIES_MAX_VALUES = 32, /* of one key; later ones become SERIES_OTHER */
    SERIES_MAX_SETS = 256,  /* later ones lose their labels */
    SERIES_MAX_KEY_BYTES = 1024,
    SERIES_MAX_VALUE_BYTES = 2048,
};

#define SERIES_OTHER "[other]"

/* A zeroed one is empty. */
struct series {
    struct pool static_keys; /* the caller's to fill: a sample may not repeat them */

    /* Private. */
    struct pool keys;
    struct pool values[SERIES_MAX_KEYS];
    struct pool sets;
};

void series_free(struct series *series);

/* Whether a label of ours may have this key as it is. */
bool series_key_is_valid(const char *key);

/* Adds to the profile the set that is to be sent in place of its set `labels`. */
uint32_t series_labels(struct series *series, struct profile *profile, uint32_t labels);
