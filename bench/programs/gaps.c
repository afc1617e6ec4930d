/* Reads the clock without pause, 64 frames deep, and prints the median length in microseconds of
 * the gaps between readings: the time that one interruption takes from a thread. */
#include "base/clock.h"
#include "chain.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_GAPS = 100000, MIN_GAP_NS = 1000, RUN_MS = 500 };

/* 4,000 Hz makes 2,000 gaps. With few, the median is that of the machine's own interruptions. */
enum { MIN_GAPS = 1500 };

static uint64_t gaps_ns[MAX_GAPS];
static size_t gap_count;

__attribute__((noinline)) static void watch_clock(void)
{
    uint64_t last_ns = clock_now_ns();
    for (uint64_t end_ns = last_ns + RUN_MS * NS_PER_MS;
         last_ns < end_ns && gap_count < MAX_GAPS;) {
        uint64_t now_ns = clock_now_ns();
        if (now_ns - last_ns > MIN_GAP_NS)
            gaps_ns[gap_count++] = now_ns - last_ns;
        last_ns = now_ns;
    }
}

CHAIN64(descend, watch_clock)

static int by_value(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

int main(void)
{
    descend();
    if (gap_count < MIN_GAPS) {
        fprintf(stderr, "interrupted only %zu times\n", gap_count);
        return 1;
    }
    qsort(gaps_ns, gap_count, sizeof *gaps_ns, by_value);
    uint64_t median_ns = gaps_ns[gap_count / 2];
    printf("%f\n", (double)median_ns / NS_PER_US);
}
