/* Sets the kernel's figure for the CPU time of the whole tree against the collector's accounts,
 * which lack the ending of processes, and those that never reported. Catch up before each call. */
#pragma once

#include "collect/collector.h"

#include <sys/resource.h>

/* By how much the kernel's figure for the tree exceeds two sums over the collector's processes. */
struct excess {
    uint64_t over_clocks_ns;
    uint64_t over_accounts_ns;
};

/* Zero it to reckon from the command's start. */
struct reckoning {
    uint64_t clocks_at_start_ns;
    struct excess at_start, at_end;
};

/* Leaves out the time so far. */
void reckoning_start_late(struct reckoning *reckoning, struct collector *collector, pid_t command);

/* Delivers what the accounts lack, under `name`. `usage` is that of the command if it has been
 * waited for, or else NULL. Once. */
void reckoning_close(struct reckoning *reckoning, struct collector *collector, pid_t command,
                     const struct rusage *usage, const char *name);

/* The kernel's figure, with what daemons have used since the closing. */
uint64_t reckoning_kernel_ns(const struct reckoning *reckoning, const struct collector *collector);
