#include "agent/tick.h"

#include "agent/cpu_timer.h"
#include "agent/gate.h"
#include "agent/perf_event.h"
#include "agent/sampling.h"
#include "base/clock.h"
#include "capture/sample.h"

#define MAX_NS_AHEAD (2 * NS_PER_MS)
#define LONGEST_TICK_NS (10 * NS_PER_MS)
/* If this much is left over with no tick in the kernel, the perf event has been throttled. */
#define MAX_UNCHARGED_NS (200 * NS_PER_MS)

static char markers[TICK_PERF_EVENT];
static int (*filter)(void *data);
static void *filter_data;

union sigval tick_value(enum tick_source source)
{
    return (union sigval){.sival_ptr = &markers[source]};
}

enum tick_source tick_source_of(const siginfo_t *info)
{
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &markers[TICK_CPU_TIMER])
        return TICK_CPU_TIMER;
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &markers[TICK_INTERRUPTER])
        return TICK_INTERRUPTER;
    /* No program asks for a descriptor's readiness through this signal. */
    return info->si_code == POLL_IN ? TICK_PERF_EVENT : TICK_NONE;
}

void tick_set_filter(int (*new_filter)(void *data), void *data)
{
    filter = new_filter;
    filter_data = data;
}

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* A whole period, even just after the timer has taken all there was, or user time would lose to
 * kernel time. The charge may run a little ahead of the clock for that, which also spares most
 * samples the system call that reads it. */
static uint64_t weigh_perf_sample(struct thread *thread, uint64_t period_ns)
{
    if (thread->charged_cpu_ns + period_ns > thread->charge_limit_ns)
        thread->charge_limit_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_NS_AHEAD;
    uint64_t room_ns =
        thread->charge_limit_ns - min(thread->charge_limit_ns, thread->charged_cpu_ns);
    return min(room_ns, period_ns);
}

/* A tick in a system call is signalled only when the call returns. So a sample stands for the ticks
 * since the last, or a long call would rob whatever follows it. Ticks drift from the clock in a
 * thread that sleeps, so only a couple of them are ever left to later samples. */
static uint64_t weigh_timer_sample(struct thread *thread, uint64_t uncharged_ns)
{
    uint64_t ticks_ns = cpu_timer_count_ticks(thread);
    if (thread->perf_page && !ticks_ns && uncharged_ns <= MAX_UNCHARGED_NS)
        return 0;
    uint64_t late_ns = uncharged_ns - min(uncharged_ns, ticks_ns);
    return uncharged_ns - min(late_ns, 2 * min(ticks_ns, LONGEST_TICK_NS));
}

/* The part of the thread's uncharged CPU time that this tick stands for. */
static uint64_t weigh(const struct recording *recording, struct thread *thread,
                      enum tick_source source, uint64_t wall_ns)
{
    uint64_t period_ns = atomic_load_explicit(&recording->period_ns, memory_order_relaxed);
    if (source == TICK_PERF_EVENT)
        return weigh_perf_sample(thread, period_ns);
    uint64_t clock_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t uncharged_ns = clock_ns - min(clock_ns, thread->charged_cpu_ns);
    if (source == TICK_CPU_TIMER)
        return weigh_timer_sample(thread, uncharged_ns);

    /* The interrupter passes a disabled thread by, so what it used beyond the wall time is from
     * then. A little is carried over, since the signal's delay varies. */
    uint64_t cpu_ns = min(uncharged_ns, wall_ns);
    uint64_t disabled_ns = uncharged_ns - cpu_ns - min(uncharged_ns - cpu_ns, 2 * period_ns);
    thread->charged_cpu_ns += disabled_ns;
    if (disabled_ns)
        region_count(recording->region, COUNTER_DISABLED_CPU_NS, disabled_ns);
    return cpu_ns;
}

static void take(const struct recording *recording, struct thread *thread, enum tick_source source,
                 void *ucontext)
{
    if (UNLIKELY(atomic_load_explicit(&recording->region->stop, memory_order_relaxed))) {
        cpu_timer_pause(thread);
        perf_event_close(thread);
        return;
    }
    uint64_t wall_ns = source == TICK_INTERRUPTER ? atomic_exchange(&thread->owed_wall_ns, 0) : 0;
    uint64_t cpu_ns = weigh(recording, thread, source, wall_ns);
    thread->charged_cpu_ns += cpu_ns;
    /* Not at the thread's start, which would cost every short thread far more than its timer. */
    if (UNLIKELY(recording->flags & SETTINGS_PERF_EVENTS && !thread->perf_tried))
        perf_event_open_own(recording, thread);
    if (!cpu_ns && !wall_ns)
        return;
    if (!sampling_wants(thread) || (filter && !filter(filter_data))) {
        region_count(recording->region, COUNTER_DISABLED_CPU_NS, cpu_ns);
        return;
    }

    struct unwind_registers registers;
    unwind_registers_from_context(&registers, ucontext);
    struct record_sample *sample =
        sample_build(recording, &thread->state, &registers, ucontext, &thread->handler_scratch);
    sample->cpu_ns = cpu_ns;
    sample->wall_ns = wall_ns;
    sample_write(recording, sample);
}

/* Gives the thread as long to itself as the sample took, or deep stacks and slow hooks could leave
 * it no time at a short period. A longer delay than the cap is likely a preemption. */
static void end_interruption(struct thread *thread, uint64_t began_ns)
{
    uint64_t now_ns = clock_now_ns();
    thread->rest_until_ns = now_ns + min(now_ns - began_ns, NS_PER_MS);
    thread->gate &= ~(uint32_t)GATE_PENDING;
}

void tick_take(enum tick_source source, void *ucontext)
{
    int saved_errno = errno;
    uint64_t began_ns = source == TICK_INTERRUPTER ? clock_now_ns() : 0;
    struct thread *thread = CONTEXT_LOAD(&thread_self);
    struct recording *recording = recording_acquire();
    if (recording) {
        if (!thread)
            thread = thread_bind_found(ucontext);
        if (thread && thread->armed)
            take(recording, thread, source, ucontext);
        recording_release();
    }
    if (thread && source == TICK_INTERRUPTER)
        end_interruption(thread, began_ns);
    errno = saved_errno;
}
