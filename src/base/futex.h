/* Waiting on a word, within one process. Signal-safe. A wait may end for no reason. */
#pragma once

#include "base/clock.h"

#include <linux/futex.h>

#define FUTEX_FOR_EVER UINT64_MAX

/* Returns at once unless `*word` is `value`. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
    struct timespec timeout = timespec_from_ns(timeout_ns);
    RAW_SYSCALL(SYS_futex, word, FUTEX_WAIT_PRIVATE, value,
                timeout_ns == FUTEX_FOR_EVER ? NULL : &timeout);
}

/* Wakes one waiter. */
static inline void futex_wake(_Atomic uint32_t *word)
{
    RAW_SYSCALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}
