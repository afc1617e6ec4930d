#include "record/loop.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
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

/* Not in epoll_wait(), whose whole milliseconds could keep step with a periodic program. */
static bool wait_for_event(const struct loop *loop, struct epoll_event *event)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = loop->timers ? loop->timers->due_ns : UINT64_MAX;
    struct timespec timeout = timespec_from_ns(due_ns > now_ns ? due_ns - now_ns : 0);
    return ppoll(&(struct pollfd){.fd = loop->epoll_fd, .events = POLLIN}, 1, &timeout, NULL) > 0 &&
           epoll_wait(loop->epoll_fd, event, 1, 0) == 1;
}

void loop_run(struct loop *loop)
{
    /* One event and one timer a turn: neither starves the other, and none is used after a callback
     * has removed it. */
    for (loop->stopped = false; !loop->stopped;) {
        struct epoll_event event;
        if (wait_for_event(loop, &event)) {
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
