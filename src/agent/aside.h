/* Work that needs descriptors, done where the program cannot see them. A descriptor in its table,
 * however briefly, would shift the numbers that its other threads get, and the table may be full.
 */
#pragma once

#include "base/clock.h"

#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

/* glibc's own name for clone(), which neither a sanitizer nor our preload wraps. */
int __clone(int (*routine)(void *), void *stack, int flags, void *argument, ...);

enum { ASIDE_STACK_BYTES = 4096, ASIDE_MAX_NAPS = 1000 };

struct aside {
    void (*routine)(void *);
    void *argument;
    bool ran;
};

static inline int aside_start(void *argument)
{
    struct aside *aside = argument;
    aside->ran = RAW_SYSCALL(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    if (aside->ran)
        aside->routine(aside->argument);
    return 0;
}

/* Runs the routine on a momentary thread with an empty table of descriptors, the caller's
 * thread-local variables and every signal blocked. False if the kernel would not start it.
 * Context: signal-safe. May change errno. */
static inline bool aside_run(void (*routine)(void *), void *argument)
{
    _Alignas(16) char stack[ASIDE_STACK_BYTES];
    struct aside aside = {routine, argument, false};
    uint64_t all = UINT64_MAX, mask = 0;
    RAW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    int tid = __clone(aside_start, stack + sizeof stack,
                      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                          CLONE_SYSVSEM | CLONE_VFORK,
                      &aside);
    /* unshare and setns refuse a process with a second thread, even one that is just ending. */
    long pid = RAW_SYSCALL(SYS_getpid, 0);
    struct timespec nap = timespec_from_ns(20 * NS_PER_US);
    for (int i = 0; tid > 0 && i < ASIDE_MAX_NAPS && RAW_SYSCALL(SYS_tgkill, pid, tid, 0) == 0; i++)
        RAW_SYSCALL(SYS_nanosleep, &nap, NULL);
    RAW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return aside.ran;
}
