#include "variables.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { DEFAULT_HZ = 100, MAX_HZ = 4000, HISTORY_SAMPLES = 1 };

/* 0 unless it holds a positive number. */
static int number_in(const char *variable)
{
    const char *text = secure_getenv(variable);
    long number = text ? strtol(text, NULL, 0) : 0;
    return number > 0 ? (int)MIN(number, INT32_MAX) : 0;
}

struct lark_profiler_options variables_options(void)
{
    int hz = number_in("CPUPROFILE_FREQUENCY");
    return (struct lark_profiler_options){
        .size = sizeof(struct lark_profiler_options),
        .trigger = secure_getenv("CPUPROFILE_REALTIME") ? LARK_INTERRUPTER : LARK_CPU_TIMERS,
        .period_ns = NS_PER_S / (uint64_t)(hz ? MIN(hz, MAX_HZ) : DEFAULT_HZ),
        .signal = number_in("CPUPROFILE_TIMER_SIGNAL"),
        .history_samples = HISTORY_SAMPLES,
    };
}

char *variables_claim_path(void)
{
    const char *base = secure_getenv("CPUPROFILE");
    if (!base || !*base)
        return NULL;
    char *path;
    int size = getenv("CPUPROFILE_USE_PID") ? asprintf(&path, "%s_%d", base, getpid())
                                            : asprintf(&path, "%s", base);
    setenv("CPUPROFILE_USE_PID", "1", 0);
    return size < 0 ? NULL : path;
}

int variables_toggle_signal(void)
{
    return number_in("CPUPROFILESIGNAL");
}
