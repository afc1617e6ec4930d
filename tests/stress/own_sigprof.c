/* Counts its own CPU time with a SIGPROF handler and a 10 ms setitimer(), then stops the timer.
 * Ticks must come at about that rate, the timer must keep its setting, and no tick may come after
 * the stop. */
#include "support/program.h"

#include <signal.h>
#include <sys/time.h>

enum { TICKS = 40, PERIOD_US = 10000 };
static volatile sig_atomic_t ticks;

static void on_tick(int sig)
{
    (void)sig;
    ticks++;
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

int main(void)
{
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    struct itimerval on = {{0, PERIOD_US}, {0, PERIOD_US}}, off = {0}, last;
    if (sigaction(SIGPROF, &action, NULL) || setitimer(ITIMER_PROF, &on, NULL))
        fail("setting up: %m");

    double start = cpu_seconds(), expected = TICKS * PERIOD_US / 1e6;
    while (ticks < TICKS && cpu_seconds() - start < 5 * expected)
        spin(1000000);
    double took = cpu_seconds() - start;
    if (ticks < TICKS || took < expected / 3)
        fail("%d ticks of 10 ms in %.3f s of CPU time", ticks, took);

    if (setitimer(ITIMER_PROF, &off, &last) || last.it_interval.tv_usec != PERIOD_US)
        fail("the timer's period was changed");
    int seen = ticks;
    burn(0.15);
    if (ticks != seen)
        fail("%d ticks came after the timer was stopped", ticks - seen);
    puts("ok");
}
