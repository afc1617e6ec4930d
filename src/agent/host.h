/* What libstacklark-profile asks of the agent when a program profiles itself. Private: these
 * symbols may change in any release, and both libraries come from one build.
 * Context: any thread, one call at a time, never a handler. */
#pragma once

#include "base/macros.h"
#include "wire/region.h"
#include "wire/session.h"

enum host_trigger {
    HOST_CPU_TIMERS,
    HOST_INTERRUPTER, /* samples have wall time too */
};

enum host_threads {
    HOST_ALL_THREADS, /* those that lark_private_scan() finds as well */
    HOST_REGISTERED_THREADS,
    HOST_THREADS_IN_ISOLATES,
};

struct host_options {
    struct settings settings;
    enum host_trigger trigger;
    enum host_threads threads;
    int signal;
    /* Optional. Runs in the handler, and a sample is taken only if it returns nonzero. */
    int (*filter)(void *data);
    void *filter_data;
};

/* Registers the calling thread and starts sampling into `region`, which is zeros. Somebody should
 * be draining it already, since the names and code registered so far may be more than its journal
 * holds. -EBUSY if something records, or the program has a handler for the signal. */
EXPORTED int lark_private_start(const struct host_options *options, struct region *region);

/* Changes a running recording. */
EXPORTED void lark_private_configure(uint64_t period_ns, uint32_t depth);

/* With HOST_ALL_THREADS, starts sampling the threads that have appeared and forgets those that have
 * gone. The calling thread and the interrupter are left alone. Unlike the other calls, this may
 * overlap with them. */
EXPORTED void lark_private_scan(void);

/* Stops sampling, and gives the signal its old action. Returns true once nothing can write to the
 * region any more, or false if a thread is stuck in a hook, in which case the region must stay. A
 * forked child has no recording, so there this does nothing. */
EXPORTED bool lark_private_stop(void);
