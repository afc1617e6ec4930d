#include "record/loop.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

int loop_open(struct loop *loop)
{
    *loop = (struct loop){.epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    return loop->epoll_fd < 0 ? -errno : 0;
}

void loop_close(struct loop *loop)
{
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
}

int loop_add_watch(struct loop *loop, struct loop_watch *watch)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) < 0 ? -errno : 0;
}

void loop_remove_watch(struct loop *loop, struct loop_watch *watch)
{
    epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

void loop_cancel_timer(struct loop *loop, struct loop_timer *timer)
{
    struct loop_timer **link = &loop->timers;
    while (*link && *link != timer)
        link = &(*link)->next;
    if (*link)
        *link = timer->next;
}

void loop_set_timer(struct loop *loop, struct loop_timer *timer, uint64_t due_ns)
{
    loop_cancel_timer(loop, timer);
    struct loop_timer **link = &loop->timers;
    while (*link && (*link)->due_ns <= due_ns)
        link = &(*link)->next;
    timer->due_ns = due_ns;
    timer->next = *link;
    *link = timer;
}

static int timeout_ms(const struct loop *loop)
{
    if (!loop->timers)
        return -1;
    uint64_t now_ns = clock_now_ns();
    if (loop->timers->due_ns <= now_ns)
        return 0;
    uint64_t ms = (loop->timers->due_ns - now_ns - 1) / NS_PER_MS + 1;
    return ms < INT_MAX ? (int)ms : INT_MAX;
}

void loop_run(struct loop *loop)
{
    /* One event and one timer a turn: neither starves the other, and none is used after a callback
     * has removed it. */
    for (loop->stopped = false; !loop->stopped;) {
        struct epoll_event event;
        if (epoll_wait(loop->epoll_fd, &event, 1, timeout_ms(loop)) == 1) {
            struct loop_watch *watch = event.data.ptr;
            watch->ready(watch->context);
        }
        struct loop_timer *timer = loop->timers;
        if (!loop->stopped && timer && timer->due_ns <= clock_now_ns()) {
            loop->timers = timer->next;
            timer->fire(timer->context);
        }
    }
}
