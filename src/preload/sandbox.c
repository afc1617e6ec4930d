/* A seccomp filter lists the system calls that the program makes, and may kill it for ours. We read
 * each filter before it is installed, and leave if it might. */
#include "preload/filter.h"
#include "preload/preload.h"
#include "preload/real.h"

#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every call that the agent or the wrappers make, here or in a child. */
static const long our_calls[] = {
    SYS_clock_gettime,
    SYS_close,
    SYS_connect,
    SYS_faccessat,
    SYS_fcntl,
    SYS_ftruncate,
    SYS_getpid,
    SYS_gettid,
    SYS_madvise,
    SYS_memfd_create,
    SYS_mmap,
    SYS_mprotect,
    SYS_munmap,
    SYS_newfstatat,
    SYS_openat,
    SYS_prctl,
    SYS_pread64,
    SYS_rt_sigaction,
    SYS_rt_sigpending,
    SYS_rt_sigprocmask,
    SYS_rt_sigqueueinfo,
    SYS_rt_sigreturn,
    SYS_rt_sigtimedwait,
    SYS_rt_tgsigqueueinfo,
    SYS_sendmsg,
    SYS_sigaltstack,
    SYS_socket,
    SYS_timer_create,
    SYS_timer_delete,
    SYS_timer_settime,
};

static bool spares_us(const struct sock_fprog *filter)
{
    /* Libraries pass no filter, or an empty one, to learn what the kernel supports. */
    if (!filter || !filter->filter || filter->len > BPF_MAXINSNS)
        return true;
    for (size_t i = 0; i < COUNT_OF(our_calls); i++)
        if (!filter_spares(filter, our_calls[i]))
            return false;
    return true;
}

static void before_seccomp(bool strict, long filter)
{
    if (preload_recording() && (strict || !spares_us((const struct sock_fprog *)filter)))
        preload_retreat();
}

static void before_prctl(long option, long mode, long filter)
{
    if ((int)option == PR_SET_SECCOMP &&
        (mode == SECCOMP_MODE_STRICT || mode == SECCOMP_MODE_FILTER))
        before_seccomp(mode == SECCOMP_MODE_STRICT, filter);
}

/* Like the C library, these two take the most arguments that there can be. */

EXPORTED int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long),
         d = va_arg(list, long);
    va_end(list);
    before_prctl(option, a, b);
    return REAL(prctl)(option, a, b, c, d);
}

EXPORTED long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long),
         d = va_arg(list, long), e = va_arg(list, long), f = va_arg(list, long);
    va_end(list);
    if (number == SYS_prctl)
        before_prctl(a, b, c);
    else if (number == SYS_seccomp && (unsigned)a == SECCOMP_SET_MODE_FILTER)
        before_seccomp(false, c);
    else if (number == SYS_seccomp && (unsigned)a == SECCOMP_SET_MODE_STRICT && (unsigned)b == 0)
        before_seccomp(true, 0); /* with flags, it is another such question */
    return REAL(syscall)(number, a, b, c, d, e, f);
}
