/* Writers for other viewers. Each writes the profile's default sample type, which has no negative
 * values, and returns false if memory ran out. A failed write is left in the error indicator of
 * `out`. `title` may hold any bytes. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* One line for each distinct stack. The format has no escapes, so a semicolon in a name becomes a
 * colon, and a control character a question mark. */
bool folded_write(FILE *out, const struct profile *profile, const char *title);

/* One sampled profile for each thread. */
bool speedscope_write(FILE *out, const struct profile *profile, const char *title);

/* The Firefox Profiler's processed format, which alone of its two keeps the weights of samples. */
bool firefox_write(FILE *out, const struct profile *profile, const char *title);
