/* Writes a profile as pprof. */
#pragma once

#include "profile/profile.h"

enum pprof_packing { PPROF_GZIPPED, PPROF_PLAIN };

/* Returns 0 and sets `*bytes`, which the caller frees, and `*size`. Returns -ENOMEM if memory ran
 * out, now or while the profile was built. */
int pprof_write(const struct profile *profile, enum pprof_packing packing, uint8_t **bytes,
                size_t *size);
