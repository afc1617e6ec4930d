/* How far a sampled value may be from the truth.
 *
 * Samples are taken to arrive independently, so a value that stands for n samples has a standard
 * deviation of value / sqrt(n). A timer is more regular than that, which errs on the safe side. */
#pragma once

#include "profile/profile.h"

struct noise {
    const struct profile *profile;
    uint32_t type;
    enum { NOISE_EVENTS, NOISE_HEAP_BYTES, NOISE_HEAP_OBJECTS } kind;
    int partner;   /* the type that counts the events, or the heap's other type; or -1 */
    double weight; /* what a typical sample stands for; on the heap, the bytes between samples */
    uint32_t state, running, runnable; /* strings, or 0 if the profile has no use for them */
};

struct noise noise_of(const struct profile *profile, uint32_t type);

/* The variance of one row's value. Variances of different rows add up. */
double noise_variance(const struct noise *noise, size_t row);
