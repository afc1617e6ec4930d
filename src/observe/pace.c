#include "observe/pace.h"

#include "base/punctual.h"
#include "base/random.h"

#include <sys/param.h>

/* What may be spent ahead of the share, as on the first look at each module and thread. */
#define BURST_NS (20 * NS_PER_MS)
/* Going to sleep and waking up, which a round cannot measure. */
#define WAKING_COST_NS (10 * NS_PER_US)
/* Idle threads get this long each, however many they are. */
#define IDLE_THREAD_NS (150 * NS_PER_US)

enum {
    SHARE = 40,           /* one part in so many of a processor */
    SMOOTHING = 8,        /* rounds */
    MAX_COST_JUMP = 4,    /* one dear round says little about the next */
    WAIT_RESOLUTION = 32, /* the end of a wait is noticed within this part of its length */
};

uint64_t pace_next_ns(struct pace *pace, uint64_t now_ns, uint64_t cost_ns)
{
    /* A look that waits for the program to leave the processor finds whichever wait comes next. */
    if (!pace->last_ns)
        ask_for_punctuality();
    cost_ns += WAKING_COST_NS;
    uint64_t earned_ns = (now_ns - pace->last_ns) / SHARE;
    pace->spent_ns = MIN(pace->spent_ns - MIN(pace->spent_ns, earned_ns) + cost_ns, 2 * BURST_NS);
    pace->last_ns = now_ns;

    uint64_t usual_ns = MAX(pace->usual_cost_ns, PACE_PERIOD_NS / SHARE);
    pace->usual_cost_ns =
        (usual_ns * (SMOOTHING - 1) + MIN(cost_ns, usual_ns * MAX_COST_JUMP)) / SMOOTHING;

    uint64_t period_ns = PACE_PERIOD_NS;
    if (pace->spent_ns > BURST_NS)
        period_ns = MAX(period_ns, pace->usual_cost_ns * SHARE);
    pace->random ^= now_ns;
    return now_ns + period_ns / 2 + random_below(&pace->random, period_ns);
}

uint64_t pace_rest_ns(uint64_t still_ns, size_t thread_count)
{
    uint64_t rest_ns = MIN(still_ns / WAIT_RESOLUTION, thread_count * IDLE_THREAD_NS);
    return rest_ns > PACE_PERIOD_NS ? rest_ns : 0;
}
