/* When a process used the CPU time that no sample caught. How much that is stays unknown until it
 * is settled, since a late sample may yet stand for it. So its growth is only noted on the way. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SHORTFALL_MAX_POINTS = 64 };

struct shortfall_point {
    uint64_t time_ns;
    uint64_t cpu_ns;
};

/* Zero it to start. */
struct shortfall {
    struct shortfall_point points[SHORTFALL_MAX_POINTS]; /* both fields rise */
    size_t count;
    unsigned halvings;
};

/* Notes that at this time, so much was unaccounted for. */
void shortfall_note(struct shortfall *shortfall, uint64_t time_ns, uint64_t cpu_ns);

/* Takes the final amount, and turns the points into the parts of it that fell before each time. */
void shortfall_divide(struct shortfall *shortfall, uint64_t time_ns, uint64_t cpu_ns);
