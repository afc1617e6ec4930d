#include "record/rate.h"

#include "base/clock.h"
#include "wire/perf_attributes.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Tried in a child, since some sandboxes answer by killing whoever asks. */
static bool perf_events_are_allowed(uint64_t period_ns)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0); /* leave no core file */
        struct perf_event_attr attributes = perf_attributes(period_ns);
        _exit(RAW_SYSCALL(SYS_perf_event_open, &attributes, 0, -1, -1, 0) < 0);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool rate_choose_trigger(struct settings *settings)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    if (settings->period_ns >= timespec_to_ns(tick))
        return true;
    if (!perf_events_are_allowed(settings->period_ns))
        return false;
    settings->flags |= SETTINGS_PERF_EVENTS;
    return true;
}
