/* The tool's event loop: descriptors and timers, on one thread. Watches and timers belong to their
 * callers, and any callback may add or remove any of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct loop_watch {
    int fd;
    void (*ready)(void *context); /* while `fd` is readable */
    void *context;
};

struct loop_timer {
    void (*fire)(void *context);
    void *context;

    /* Private. */
    uint64_t due_ns;
    struct loop_timer *next;
};

struct loop {
    int epoll_fd;
    struct loop_timer *timers; /* soonest first */
    bool stopped;
};

/* These return 0 or a negative errno. */
int loop_open(struct loop *loop);
int loop_add_watch(struct loop *loop, struct loop_watch *watch);

void loop_remove_watch(struct loop *loop, struct loop_watch *watch);
void loop_close(struct loop *loop);

/* Makes the timer fire once, at a time on CLOCK_MONOTONIC, in place of any earlier setting. */
void loop_set_timer(struct loop *loop, struct loop_timer *timer, uint64_t due_ns);
void loop_cancel_timer(struct loop *loop, struct loop_timer *timer);

/* Runs callbacks until one sets `stopped`. */
void loop_run(struct loop *loop);
