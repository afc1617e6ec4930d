#include "collect/shortfall.h"

#include "base/clock.h"

/* More than a few threads use between two samples. */
#define FIRST_STEP_NS (40 * NS_PER_MS)

/* What was missing then has been sampled since. */
static void drop_points_above(struct shortfall *shortfall, uint64_t cpu_ns)
{
    while (shortfall->count > 0 && shortfall->points[shortfall->count - 1].cpu_ns > cpu_ns)
        shortfall->count--;
}

void shortfall_note(struct shortfall *shortfall, uint64_t time_ns, uint64_t cpu_ns)
{
    drop_points_above(shortfall, cpu_ns);
    uint64_t last_ns = shortfall->count ? shortfall->points[shortfall->count - 1].cpu_ns : 0;
    if ((cpu_ns - last_ns) >> shortfall->halvings < FIRST_STEP_NS)
        return;
    shortfall->points[shortfall->count++] = (struct shortfall_point){time_ns, cpu_ns};
    if (shortfall->count < SHORTFALL_MAX_POINTS)
        return;
    shortfall->count /= 2;
    for (size_t i = 0; i < shortfall->count; i++)
        shortfall->points[i] = shortfall->points[2 * i + 1];
    shortfall->halvings += shortfall->halvings < 32;
}

void shortfall_divide(struct shortfall *shortfall, uint64_t time_ns, uint64_t cpu_ns)
{
    drop_points_above(shortfall, cpu_ns - 1);
    shortfall->points[shortfall->count++] = (struct shortfall_point){time_ns, cpu_ns};
    for (size_t i = shortfall->count - 1; i > 0; i--)
        shortfall->points[i].cpu_ns -= shortfall->points[i - 1].cpu_ns;
}
