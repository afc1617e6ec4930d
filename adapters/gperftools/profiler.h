/* The binary interface of gperftools' libprofiler.so.0, which is not ours to change. Programs
 * compile against <gperftools/profiler.h>, never against this. */
#pragma once

#include "base/macros.h"

#include <time.h>

struct ProfilerOptions {
    int (*filter_in_thread)(void *argument);
    void *filter_in_thread_arg;
};

struct ProfilerState {
    int enabled;
    time_t start_time;
    char profile_name[1024];
    int samples_gathered;
};

EXPORTED int ProfilerStart(const char *path);
EXPORTED int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options);
EXPORTED void ProfilerStop(void);
EXPORTED void ProfilerFlush(void);
EXPORTED void ProfilerEnable(void);
EXPORTED void ProfilerDisable(void);
EXPORTED int ProfilingIsEnabledForAllThreads(void);
EXPORTED void ProfilerRegisterThread(void);
EXPORTED void ProfilerGetCurrentState(struct ProfilerState *state);
EXPORTED int ProfilerGetStackTrace(void **addresses, int capacity, int skip, const void *ucontext);
