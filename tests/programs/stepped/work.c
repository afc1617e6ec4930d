#include "work.h"

#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile long sink;
static volatile int three = 3;

APART static void use(volatile char *bytes)
{
    bytes[0] = 1;
}

APART static long leaf(long value)
{
    volatile long scratch[6] = {value, value + 1};
    for (int i = 2; i < three + 2; i++)
        scratch[i] = scratch[i - 1] * scratch[i - 2];
    return scratch[three];
}

/* NOLINTNEXTLINE(misc-no-recursion) */
APART static long recurse(long depth, long a, long b)
{
    if (depth == 0)
        return leaf(a);
    long c = leaf(b);
    long d = recurse(depth - 1, b + c, a);
    return leaf(d) * a + b * c + d * depth;
}

APART long many_arguments(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    return leaf(a + b + c + d) + e + f + g + h + i;
}

APART static long choose(int which)
{
    switch (which) {
    case 0:
        return leaf(sink);
    case 1:
        return leaf(sink) + 1;
    case 2:
        return recurse(three, sink, 2) * 3;
    case 3:
        return many_arguments(1, 2, 3, 4, 5, 6, 7, sink, sink) - 1;
    case 4:
        return sink;
    default:
        return 0;
    }
}

void work_calls(void)
{
    for (int i = 0; i < 2 * three; i++)
        sink = choose(i) & 3;
}

APART static void with_alloca(void)
{
    use(alloca((size_t)three * 40));
    sink++;
}

APART static void realigned(void)
{
    _Alignas(128) char bytes[128];
    use(bytes);
    with_alloca();
    sink++;
}

/* Here gcc keeps the CFA in a register of its own, and then behind an expression. */
APART long realigned_with_alloca(long a, long b, long c, long d, long e, long f, long g)
{
    _Alignas(64) char bytes[64];
    use(bytes);
    use(alloca((size_t)three * 24));
    realigned();
    return a + b + c + d + e + f + g;
}

APART static void large(void)
{
    char bytes[5000];
    use(bytes);
    sink = realigned_with_alloca(1, 2, 3, 4, 5, 6, sink) & 3;
}

APART static void too_large_for_the_cache(void)
{
    char bytes[600000];
    use(bytes);
    large();
    sink++;
}

void work_frames(void)
{
    too_large_for_the_cache();
    use(alloca((size_t)three * 8));
    realigned();
    sink++;
}

static int compare(const void *left, const void *right)
{
    return (int)(leaf(*(const int *)left) - leaf(*(const int *)right));
}

void work_library(void)
{
    int numbers[] = {5, 3, 9, 1};
    char text[32];
    struct timespec time;
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    sink = snprintf(text, sizeof text, "%d", numbers[0]);
    /* The fine clocks start again at each tick, which stepping is too slow to get through. */
    sink = clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) + clock_getres(CLOCK_MONOTONIC, &time);
}
