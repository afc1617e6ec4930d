#include "embed/watch.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/own_thread.h"

#include <sys/prctl.h>
#include <unistd.h>

enum { WAITING, LOOKING, STOPPING };

static void *look_until_stopped(void *argument)
{
    struct watch *watch = argument;
    prctl(PR_SET_NAME, "lark-observe");
    close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
    watch->tid = (uint32_t)gettid();
    futex_wake(&watch->tid);

    while (watch->stage == WAITING)
        futex_wait(&watch->stage, WAITING, FUTEX_FOR_EVER);
    while (watch->stage == LOOKING) {
        uint64_t due_ns = watch->look(watch->context);
        uint64_t now_ns = clock_now_ns();
        if (due_ns > now_ns)
            futex_wait(&watch->stage, LOOKING, due_ns - now_ns);
    }
    watch->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

int watch_start(struct watch *watch, uint64_t (*look)(void *context), void *context)
{
    watch->look = look;
    watch->context = context;
    int error = own_thread_start(&watch->thread, look_until_stopped, watch);
    watch->is_running = !error;
    while (!error && !watch->tid)
        futex_wait(&watch->tid, 0, FUTEX_FOR_EVER);
    return error;
}

void watch_begin(struct watch *watch)
{
    watch->stage = LOOKING;
    futex_wake(&watch->stage);
}

void watch_stop(struct watch *watch)
{
    if (!watch->is_running)
        return;
    watch->is_running = false;
    watch->stage = STOPPING;
    futex_wake(&watch->stage);
    pthread_join(watch->thread, NULL);
}

uint64_t watch_cpu_ns(const struct watch *watch)
{
    return watch->tid && !watch->cpu_ns ? clock_read_ns(clock_of_thread((pid_t)watch->tid))
                                        : watch->cpu_ns;
}
