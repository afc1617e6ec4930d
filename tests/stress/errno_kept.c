/* Three threads set errno, by hand and by a failing call, and read it back after computing. errno
 * must start as zero in main() and must never change by itself. */
#include "stress/hazard.h"

static void expect_kept(int expected)
{
    spin(20000);
    int found = *(volatile int *)&errno;
    if (found != expected)
        fail("errno changed from %d to %d", expected, found);
}

static void *worker(void *unused)
{
    int round = 0;
    for (double end = now() + 0.5; now() < end; round++) {
        errno = 1000 + round % 1000;
        expect_kept(1000 + round % 1000);
        close(-1);
        expect_kept(EBADF);
    }
    return unused;
}

int main(void)
{
    if (errno)
        fail("errno is %d at the start of main", errno);
    run_threads(3, worker, NULL);
    puts("ok");
}
