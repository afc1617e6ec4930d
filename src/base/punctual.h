/* For a thread to which waking on time matters more than throughput. */
#pragma once

#include "base/clock.h"
#include "base/raw_syscall.h"

#include <sched.h>
#include <sys/prctl.h>

/* Asks for no timer slack, and for the shortest slice, with which the calling thread goes before a
 * busy one and gets no more time. Kernels before 6.12 ignore the slice. Children inherit both. */
static inline void ask_for_punctuality(void)
{
    /* The kernel's struct sched_attr, whose header clashes with the C library's. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } own = {0};
    RAW_SYSCALL(SYS_prctl, PR_SET_TIMERSLACK, 1);
    if (RAW_SYSCALL(SYS_sched_getattr, 0, &own, sizeof own, 0) == 0 && own.policy == SCHED_OTHER) {
        own.slice_ns = 100 * NS_PER_US;
        RAW_SYSCALL(SYS_sched_setattr, 0, &own, 0);
    }
}
