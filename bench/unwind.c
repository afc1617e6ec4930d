/* Warm unwinding through distinct functions, beside libunwind and libgcc. */
#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"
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

__attribute__((noinline)) static void measure_one_stack(void)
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

CHAIN64(depth64, measure_one_stack)

/* 256 functions that call each other at random, so that no walk goes as an earlier one did. */
static inline uint64_t wander(struct walker *walker, int depth);

#define STEP(name)                                                                   \
    __attribute__((noinline)) static uint64_t name(struct walker *walker, int depth) \
    {                                                                                \
        volatile uint64_t locals[1 + __COUNTER__ * 7 % 20];                          \
        locals[0] = wander(walker, depth - 1);                                       \
        return locals[0];                                                            \
    }
#define LISTED(name) name,
#define EACH4(use, name) use(name##a) use(name##b) use(name##c) use(name##d)
#define EACH16(use, name) \
    EACH4(use, name##a) EACH4(use, name##b) EACH4(use, name##c) EACH4(use, name##d)
#define EACH64(use, name) \
    EACH16(use, name##a) EACH16(use, name##b) EACH16(use, name##c) EACH16(use, name##d)
#define EACH256(use) EACH64(use, a) EACH64(use, b) EACH64(use, c) EACH64(use, d)

EACH256(STEP)

__attribute__((noinline)) static uint64_t time_walk(struct walker *walker)
{
    void *frames[MAX_FRAMES];
    uint64_t start_ns = clock_now_ns();
    walker->depth = walker->walk(frames, MAX_FRAMES);
    return clock_now_ns() - start_ns;
}

/* Returns the nanoseconds of one walk from that depth. */
__attribute__((always_inline)) static inline uint64_t wander(struct walker *walker, int depth)
{
    static uint64_t (*const steps[])(struct walker *, int) = {EACH256(LISTED)};
    static uint64_t seed = 1;
    return depth ? steps[random_below(&seed, COUNT_OF(steps))](walker, depth) : time_walk(walker);
}

static void measure_random_stacks(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (struct walker *walker = walkers; walker < walkers + WALKERS; walker++) {
            uint64_t spent_ns = 0;
            for (int i = 0; i < walker->walks; i++)
                spent_ns += wander(walker, 64);
            walker->ns_per_frame[round] = (double)spent_ns / walker->walks / walker->depth;
        }
    }
}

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

/* Returns false if a walk stopped short. */
static bool show(const char *title)
{
    bool whole = true;
    printf("%-24s %6s %9s %17s %7s\n", title, "frames", "ns/frame", "quartiles", "ratio");
    for (struct walker *walker = walkers; walker < walkers + WALKERS; walker++) {
        double *times = walker->ns_per_frame;
        qsort(times, ROUNDS, sizeof *times, by_value);
        printf("%-24s %6d %9.2f %7.2f to %6.2f %6.2fx\n", walker->name, walker->depth,
               times[ROUNDS / 2], times[ROUNDS / 4], times[ROUNDS * 3 / 4],
               times[ROUNDS / 2] / walkers[0].ns_per_frame[ROUNDS / 2]);
        whole = whole && walker->depth > 64;
    }
    return whole;
}

int main(void)
{
    target = own_target();
    walkers[1].walk = load("libunwind.so.8", "unw_backtrace");
    walkers[2].walk = load("libc.so.6", "backtrace");
    depth64();
    if (!show("the same stack"))
        return 1;
    measure_random_stacks();
    return !show("a new stack each time");
}
