/* The default trigger: a POSIX timer on each thread's CPU clock. The kernel looks at such timers at
 * its tick and signals on the way back to user code, so no wait is ever interrupted. */
#pragma once

#include "agent/thread.h"

/* The caller of these three holds the thread lock. */
bool cpu_timer_start(struct thread *thread, uint64_t period_ns);
void cpu_timer_set_period(const struct thread *thread, uint64_t period_ns);
void cpu_timer_delete(struct thread *thread);

/* Signal-safe. */
void cpu_timer_pause(const struct thread *thread);

/* The time that the kernel has booked to the calling thread since the last call, which it does in
 * whole ticks. With a perf event, only the ticks that landed in the kernel count. Signal-safe. */
uint64_t cpu_timer_count_ticks(struct thread *thread);
