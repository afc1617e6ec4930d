/* The heap at its peak, which no sample type has room for.
 *
 * It travels in rows whose values are all 0, so that no total changes for any reader. Two numeric
 * labels hold the amounts. */
#pragma once

#include "profile/profile.h"

#define PEAK_OBJECTS_LABEL "lark_peak_objects"
#define PEAK_SPACE_LABEL "lark_peak_space"
#define PEAK_OBJECTS_TYPE "peak_objects"
#define PEAK_SPACE_TYPE "peak_space"

/* Turns those labels into two further sample types, so that whatever shows a type can show the
 * peak. It may replace `*profile`. False if memory ran out. */
bool peak_make_types(struct profile **profile);
