/* The perf event that each thread opens for a high rate, and that the tool tries first. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* User time only: no more is allowed to an ordinary user, and a signal raised in the kernel would
 * interrupt system calls. */
static inline struct perf_event_attr perf_attributes(uint64_t period_ns)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}
