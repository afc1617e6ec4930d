/* Wall time: joins the observers to the collector. Running time is that of the CPU samples; the
 * rest of each thread's life comes from its process's observer, and takes the same way as samples
 * do, so that it gets the same names. Each call does nothing unless wall time is being recorded. */
#pragma once

#include "collect/source.h"
#include "observe/observer.h"
#include "observe/pace.h"

struct pipeline;
struct process;

struct wall {
    struct observatory observatory;
    struct pace pace;
    uint64_t start_ns;
    bool is_over; /* no more looks */
};

/* Returns 0, -ENOMEM, or -ENOTSUP if the kernel keeps no times for threads. */
int wall_start(struct pipeline *pipeline, const struct observer_options *options);
void wall_stop(struct pipeline *pipeline);

/* For the waits that begin from now on. */
void wall_set_depth(struct pipeline *pipeline, uint32_t depth);

/* As observer_look(). */
void wall_look(struct process *process, bool at_all);

/* Takes what the batch says of threads that have ended, and gives each of its CPU samples, as its
 * wall time, the time for which the thread had been preempted. */
void wall_read_batch(struct process *process, struct batch *batch);

/* As observer_flush(). */
void wall_flush(struct process *process, bool all);

/* Says that the process has a new image. */
void wall_follow_exec(struct process *process);
