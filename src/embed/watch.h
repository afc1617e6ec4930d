/* The thread that looks at the program's blocked threads, for wall time.
 *
 * Looks open files in /proc all the time. In the program's table they would change the numbers that
 * its own files get, so this thread has a table to itself. That is why it is not the collector's
 * thread, which may be the last and have to flush the program's streams. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Zero it to start. Stopping one that never started does nothing. */
struct watch {
    _Atomic uint32_t tid;

    /* Private. */
    uint64_t (*look)(void *context);
    void *context;
    pthread_t thread;
    bool is_running;
    _Atomic uint32_t stage;
    _Atomic uint64_t cpu_ns; /* 0 until it ends */
};

/* Starts the thread, which waits for watch_begin(). `look` returns the time at which to call it
 * again. Returns 0 or a negative errno. */
int watch_start(struct watch *watch, uint64_t (*look)(void *context), void *context);
void watch_begin(struct watch *watch);
void watch_stop(struct watch *watch);

uint64_t watch_cpu_ns(const struct watch *watch);
