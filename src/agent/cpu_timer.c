#include "agent/cpu_timer.h"

#include "agent/sampling.h"
#include "agent/tick.h"
#include "base/clock.h"
#include "base/random.h"

/* No kernel ticks faster. */
#define SHORTEST_TICK_NS NS_PER_MS
#define EVERY_TICK_NS (10 * NS_PER_US)

bool cpu_timer_start(struct thread *thread, uint64_t period_ns)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = sampling_signal(),
        .sigev_value = tick_value(TICK_CPU_TIMER),
        ._sigev_un._tid = (pid_t)thread->state.tid,
    };
    clockid_t clock =
        thread == thread_self ? CLOCK_THREAD_CPUTIME_ID : clock_of_thread((pid_t)thread->state.tid);
    if (RAW_SYSCALL(SYS_timer_create, clock, &event, &thread->timer) < 0) {
        thread->timer = -1;
        return false;
    }
    /* A program that deletes or sets a timer_t which it never made would hit the process's first.
     */
    if (thread->timer == 0 && RAW_SYSCALL(SYS_timer_create, clock, &event, &thread->timer) == 0)
        RAW_SYSCALL(SYS_timer_delete, 0);
    cpu_timer_set_period(thread, period_ns);
    return true;
}

void cpu_timer_set_period(const struct thread *thread, uint64_t period_ns)
{
    /* The first sample comes at the first tick, or at a random point of a longer period, so that a
     * short thread has its fair chance of one. */
    uint64_t first_ns = EVERY_TICK_NS;
    if (period_ns > SHORTEST_TICK_NS) {
        uint64_t seed = clock_now_ns();
        first_ns += random_below(&seed, period_ns);
    } else {
        /* A tick within one period of the last signal is passed over, and after a long system call
         * it can come at once. */
        period_ns = EVERY_TICK_NS;
    }
    struct itimerspec setting = {timespec_from_ns(period_ns), timespec_from_ns(first_ns)};
    if (thread->timer >= 0)
        RAW_SYSCALL(SYS_timer_settime, thread->timer, 0, &setting, NULL);
}

void cpu_timer_pause(const struct thread *thread)
{
    struct itimerspec never = {0};
    if (thread->timer >= 0)
        RAW_SYSCALL(SYS_timer_settime, thread->timer, 0, &never, NULL);
}

void cpu_timer_delete(struct thread *thread)
{
    if (thread->timer >= 0)
        RAW_SYSCALL(SYS_timer_delete, thread->timer);
    thread->timer = -1;
}

uint64_t cpu_timer_count_ticks(struct thread *thread)
{
    enum { USER_AND_KERNEL = 0, USER = 1, KIND_MASK = 3 };
    clockid_t clock = clock_of_thread(0) & ~KIND_MASK;
    uint64_t before_ns = thread->ticks_ns;
    uint64_t user_ns = thread->perf_page ? clock_read_ns(clock | USER) : 0;
    thread->ticks_ns = clock_read_ns(clock | USER_AND_KERNEL) - user_ns;
    return thread->ticks_ns - before_ns;
}
