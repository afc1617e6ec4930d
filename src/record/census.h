/* The living processes of a recording as /proc shows them, whether they are profiled or not. */
#pragma once

#include "collect/collector.h"
#include "support/array.h"

struct census_entry {
    pid_t pid;
    pid_t parent;
    char name[16];
    bool is_zombie;
    bool is_known;      /* the collector follows it */
    bool is_member;     /* private */
    uint64_t own_ns;    /* CPU time, rounded down to hundredths of a second */
    uint64_t reaped_ns; /* likewise, of the children that it has waited for */
};

struct census {
    ARRAY(struct census_entry) entries;
};

/* Finds the command, unless that is 0, those that the collector follows or that have our session in
 * their environment, and all their descendants. The caller frees `entries.items`. */
struct census census_take(struct collector *collector, pid_t command);
