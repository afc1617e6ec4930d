/* How much of the rate that was asked for the interrupter delivers to one busy thread, by the wall
 * clock, and what our threads use meanwhile. It needs two idle cores. */
#include "../tests/support/program.h"

#include <stacklark_profile.h>

static const double seconds = 2;

static void measure(unsigned hz)
{
    struct lark_profiler_options options = {
        .size = sizeof options, .trigger = LARK_INTERRUPTER, .period_ns = 1000000000 / hz};
    struct lark_profiler_status status = {.size = sizeof status};
    CHECK(lark_profiler_start(&options) == 0);
    double cpu_before = cpu_now();
    double process_before = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    burn(seconds);
    double own =
        clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - process_before - (cpu_now() - cpu_before);
    CHECK(lark_profiler_stop() == 0 && lark_profiler_get_status(&status) == 0);
    double delivered_hz = (double)status.totals.samples / ((double)status.duration_ns / 1e9);
    printf("%6u Hz asked: %6.0f delivered (%5.1f%%), %llu lost; our threads used %.1f%% of a CPU\n",
           hz, delivered_hz, 100 * delivered_hz / hz, (unsigned long long)status.lost_samples,
           100 * own / seconds);
}

int main(void)
{
    measure(1000);
    measure(10000);
    measure(20000);
    return 0;
}
