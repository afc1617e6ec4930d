/* A client of libstacklark-profile. It writes its own profile to the path that it is given. */
#include "../support/program.h"

#include <stacklark_profile.h>

/* Names that are also inside our archives, which must not clash with these. */
int xmalloc, unwind_walk, pprof_write;

__attribute__((noinline)) static void profiled_work(void)
{
    burn_cpu(0.3);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    CHECK(lark_profiler_start(NULL) == 0);
    profiled_work();
    CHECK(lark_profiler_stop() == 0);
    CHECK(lark_profiler_write(argv[1]) == 0);
    return 0;
}
