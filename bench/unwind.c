/* Warm unwinding through distinct functions, beside libunwind and libgcc, in thread CPU time. */
#include "base/clock.h"
#include "programs/chain.h"
#include "support/own_target.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FRAMES = 128, ROUNDS = 31, WALKERS = 3 };

struct walker {
    const char *name;
    int (*walk)(void **frames, int capacity);
    int walks; /* in a round */
    int depth;
    double ns_per_frame[ROUNDS];
};

static struct unwind_target target;

static int walk_with_stacklark(void **frames, int capacity)
{
    struct unwind_registers registers;
    struct unwind_trace trace = {.frames = (uint64_t *)frames, .capacity = (uint32_t)capacity};
    unwind_registers_here(&registers);
    return unwind_walk(&target, &registers, &trace) == UNWIND_ROOT ? (int)trace.count : 0;
}

static struct walker walkers[WALKERS] = {
    {.name = "stacklark", .walk = walk_with_stacklark, .walks = 4000},
    {.name = "libunwind unw_backtrace", .walks = 2000},
    {.name = "libgcc backtrace", .walks = 100}};

__attribute__((noinline)) static void measure(void)
{
    void *frames[MAX_FRAMES];
    for (int round = 0; round < ROUNDS; round++) {
        for (struct walker *walker = walkers; walker < walkers + WALKERS; walker++) {
            walker->depth = walker->walk(frames, MAX_FRAMES);
            uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
            for (int i = 0; i < walker->walks; i++)
                walker->walk(frames, MAX_FRAMES);
            uint64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
            walker->ns_per_frame[round] = (double)spent_ns / walker->walks / walker->depth;
        }
    }
}

CHAIN64(depth64, measure)

/* Loaded apart, because libunwind would otherwise replace the C library's backtrace. */
static void *load(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return function;
}

static int by_value(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

int main(void)
{
    target = own_target();
    walkers[1].walk = load("libunwind.so.8", "unw_backtrace");
    walkers[2].walk = load("libc.so.6", "backtrace");
    depth64();

    printf("%-24s %6s %9s %17s %7s\n", "unwinder", "frames", "ns/frame", "quartiles", "ratio");
    for (struct walker *walker = walkers; walker < walkers + WALKERS; walker++) {
        double *times = walker->ns_per_frame;
        qsort(times, ROUNDS, sizeof *times, by_value);
        printf("%-24s %6d %9.2f %7.2f to %6.2f %6.2fx\n", walker->name, walker->depth,
               times[ROUNDS / 2], times[ROUNDS / 4], times[ROUNDS * 3 / 4],
               times[ROUNDS / 2] / walkers[0].ns_per_frame[ROUNDS / 2]);
    }
    return walkers[0].depth > 64 ? 0 : 1;
}
