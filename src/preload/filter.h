/* Judges a seccomp filter without installing it. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Whether the filter can answer the system call, whatever its arguments, in no worse way than with
 * an error. In doubt it says no. Signal-safe. */
bool filter_spares(const struct sock_fprog *filter, long number);
