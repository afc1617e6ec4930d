/* The trigger for runtimes: a thread that signals every enabled thread by the wall clock, and
 * sleeps while there is none. Context: one call at a time, without the thread lock. */
#pragma once

#include <stdint.h>

/* Returns 0 or a negative errno. */
int interrupter_start(uint64_t period_ns);

/* These do nothing unless it runs. */
void interrupter_set_period(uint64_t period_ns);
void interrupter_stop(void);
void interrupter_after_fork(void);

/* 0 unless it runs. */
uint32_t interrupter_tid(void);
