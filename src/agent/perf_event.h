/* The trigger for rates above the kernel's tick: a software perf event on each thread's CPU time.
 *
 * An ordinary user's event is blind to time in the kernel, so the CPU timer runs on beside it. Each
 * signal of the event stands for one period. What they leave over was spent in the kernel, and goes
 * to the next tick of the timer that lands there. Signal-safe. */
#pragma once

#include "agent/thread.h"

/* Gives the calling thread an event, or counts the refusal. Context: its handler. */
void perf_event_open_own(const struct recording *recording, struct thread *thread);

void perf_event_close(struct thread *thread);
