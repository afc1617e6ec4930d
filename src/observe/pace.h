/* How often to look: at random moments, so that no periodic program can keep in step, and less
 * often when the looks would take more than their share of a processor. */
#pragma once

#include "base/clock.h"

#define PACE_PERIOD_NS (2 * NS_PER_MS)

/* Zero it to start. */
struct pace {
    uint64_t random;
    uint64_t last_ns;
    uint64_t spent_ns; /* beyond the share, up to a limit */
    uint64_t usual_cost_ns;
};

/* Takes the CPU time of a round of looks that has just ended. Returns the time for the next.
 * Context: the thread that looks. The first call changes its scheduling, which children inherit. */
uint64_t pace_next_ns(struct pace *pace, uint64_t now_ns, uint64_t cost_ns);

/* How long a thread may go without a look when it has not run for `still_ns`, as one of so many. */
uint64_t pace_rest_ns(uint64_t still_ns, size_t thread_count);
