/* The files of --every. Each is named like the whole run's, with its start in UTC before the
 * extension. The oldest is deleted, but only if it is still the very file that we wrote. */
#pragma once

#include "fleet/options.h"
#include "profile/profile.h"

struct rotation;

/* Returns NULL, and says why, if there can be no such files. */
struct rotation *rotation_create(const struct recording_options *options, uint32_t keep_count);

/* An interval_receiver. Failures are reported, and the next interval tries again. */
void rotation_write(void *context, struct profile *profile);

/* Says what was written. NULL is ignored. */
void rotation_destroy(struct rotation *rotation);
