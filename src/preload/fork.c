/* Ways to copy a process that run no fork handlers. */
#include "preload/preload.h"
#include "preload/real.h"
#include "preload/sandbox.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Whether the child is a process of its own, in which the agent can start afresh. */
static bool copies_process(unsigned long flags)
{
    return preload_recording() && !(flags & (CLONE_VM | CLONE_FILES | CLONE_SETTLS));
}

static long follow(long child)
{
    if (child == 0 && preload_recording())
        preload_follow_fork();
    return child;
}

EXPORTED pid_t _Fork(void)
{
    return (pid_t)follow(REAL(_Fork)());
}

struct clone_call {
    int (*routine)(void *);
    void *argument;
};

static int run_clone(void *argument)
{
    const struct clone_call *call = argument;
    follow(0);
    return call->routine(call->argument);
}

EXPORTED int clone(int (*routine)(void *), void *stack, int flags, void *argument, ...)
{
    va_list list;
    va_start(list, argument);
    void *parent_tid = va_arg(list, void *), *tls = va_arg(list, void *),
         *child_tid = va_arg(list, void *);
    va_end(list);
    struct clone_call call = {routine, argument}; /* the child reads its own copy */
    if (routine && copies_process((unsigned)flags)) {
        routine = run_clone;
        argument = &call;
    }
    return REAL(clone)(routine, stack, flags, argument, parent_tid, tls, child_tid);
}

/* Like the C library's, it takes the most arguments that there can be. */
EXPORTED long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long),
         d = va_arg(list, long), e = va_arg(list, long), f = va_arg(list, long);
    va_end(list);
    sandbox_before_syscall(number, a, b, c);
    long result = REAL(syscall)(number, a, b, c, d, e, f);
    if (result == 0 && number == SYS_clone && copies_process(a))
        return follow(result);
    if (result == 0 && number == SYS_clone3 && copies_process(*(const uint64_t *)a))
        return follow(result);
    return result;
}
