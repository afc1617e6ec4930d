/* Preloaded, it gives the main thread the signals that a profiler would, and an empty handler: from
 * a perf event at BARE_SIGNALS_HZ if that is set, else from a CPU timer at the kernel's tick. */
#include "base/clock.h"
#include "wire/perf_attributes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void ignore(int signal)
{
    (void)signal;
}

static int start_perf_event(uint64_t rate_hz)
{
    struct perf_event_attr attributes = perf_attributes(NS_PER_S / rate_hz);
    int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) ||
           fcntl(fd, F_SETSIG, SIGWINCH) || fcntl(fd, F_SETFL, O_ASYNC);
}

static int start_timer(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH};
    struct itimerspec setting = {timespec_from_ns(NS_PER_MS), timespec_from_ns(NS_PER_MS)};
    return timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) ||
           timer_settime(timer, 0, &setting, NULL);
}

__attribute__((constructor)) static void start(void)
{
    const char *rate = getenv("BARE_SIGNALS_HZ");
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    if (rate ? start_perf_event(strtoull(rate, NULL, 10)) : start_timer())
        abort();
}
