/* What a recording missed and what to do about it, worked out from the notes in the profile. */
#pragma once

#include "profile/profile.h"

#define WARNINGS_STATIC_ADVICE \
    "Link it dynamically, or link libstacklark-profile into it and have it profile itself."

/* Calls `visit` with each warning: a few plain sentences with no line break, which may hold names
 * from the profiled program and have not been escaped. A foreign profile has none. */
void warnings_visit(const struct profile *profile, void (*visit)(void *context, const char *text),
                    void *context);
