#include "observe/pace.h"

#include "base/random.h"
#include "base/raw_syscall.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>

/* What may be spent ahead of the share, as on the first look at each module and thread. */
#define BURST_NS (20 * NS_PER_MS)
/* Going to sleep and waking up, which a round cannot measure. */
#define WAKING_COST_NS (10 * NS_PER_US)
/* Idle threads get this long each, however many they are. */
#define IDLE_THREAD_NS (150 * NS_PER_US)
#define SHORTEST_SLICE_NS (100 * NS_PER_US)

enum {
    SHARE = 40,           /* one part in so many of a processor */
    SMOOTHING = 8,        /* rounds */
    MAX_COST_JUMP = 4,    /* one dear round says little about the next */
    WAIT_RESOLUTION = 32, /* the end of a wait is noticed within this part of its length */
};

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
};

/* A look that waits for the program to leave the processor, or for its timer, finds whichever wait
 * comes next. Since Linux 6.12 a thread with a shorter slice goes first, and gets no more time. */
static void ask_to_wake_on_time(void)
{
    struct scheduling own = {0};
    RAW_SYSCALL(SYS_prctl, PR_SET_TIMERSLACK, 1);
    if (RAW_SYSCALL(SYS_sched_getattr, 0, &own, sizeof own, 0) == 0 && own.policy == SCHED_OTHER) {
        own.slice_ns = SHORTEST_SLICE_NS;
        RAW_SYSCALL(SYS_sched_setattr, 0, &own, 0);
    }
}

uint64_t pace_next_ns(struct pace *pace, uint64_t now_ns, uint64_t cost_ns)
{
    if (!pace->last_ns)
        ask_to_wake_on_time();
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
