/* Four threads load, call and unload a plug-in (this file built with -DPLUGIN) that has thread-
 * local data. Every load must succeed and every call must return the right value. */
#include "stress/hazard.h"

#ifdef PLUGIN

static __thread volatile long total;

long plugin_sum(long n)
{
    total = 0;
    for (long i = 1; i <= n; i++)
        total += i;
    return total;
}

#else
#include <dlfcn.h>
#include <sched.h>

static void *worker(void *path)
{
    for (double end = process_cpu_now() + 0.4; process_cpu_now() < end;) {
        void *lib = dlopen(path, RTLD_NOW);
        if (!lib)
            fail("dlopen: %s", dlerror());
        long (*sum)(long) = (long (*)(long))dlsym(lib, "plugin_sum");
        if (!sum || sum(2000) != 2001000)
            fail("the plug-in's function is missing or wrong");
        if (dlclose(lib))
            fail("dlclose: %s", dlerror());
        sched_yield();
    }
    return NULL;
}

int main(void)
{
    run_threads(4, worker, "./dlopen_churn.so");
    puts("ok");
}

#endif
