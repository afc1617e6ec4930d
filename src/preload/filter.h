/* Judges a seccomp filter without installing it. */
#pragma once

#include <linux/filter.h>

enum filter_verdict { FILTER_ALLOWS, FILTER_REFUSES, FILTER_PUNISHES };

/* The worst that the filter can answer to the system call, whatever its arguments: to let it
 * through, to fail it with an errno, or anything else. In doubt it errs on the bad side. */
enum filter_verdict filter_judge(const struct sock_fprog *filter, long number);
