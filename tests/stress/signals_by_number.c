/* Resets, blocks, handles and collects signals through syscall(), as language runtimes do to get
 * round the C library. Only the signals that it sent itself may come. */
#include "stress/hazard.h"

#include <stdint.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

static void reset_and_restore_actions(void)
{
    uintptr_t saved[4], default_action[4] = {0};
    signal(SIGWINCH, count_resize);
    CHECK(syscall(SYS_rt_sigaction, SIGWINCH, NULL, saved, 8) == 0);
    CHECK(saved[0] == (uintptr_t)count_resize);
    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, 8);
    burn_cpu(4 * A_FEW_TICKS);
    raise(SIGWINCH);
    CHECK(syscall(SYS_rt_sigaction, SIGWINCH, saved, NULL, 8) == 0);
    burn_cpu(4 * A_FEW_TICKS);
    raise(SIGWINCH);
    CHECK(resizes == 1);
}

static void collect_while_blocked(void)
{
    uint64_t all = UINT64_MAX, seen;
    struct timespec at_once = {0};
    struct signalfd_siginfo record;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8) == 0);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &seen, 8) == 0);
    CHECK(~seen == (1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1)));
    int fd = (int)syscall(SYS_signalfd4, -1, &all, 8, SFD_NONBLOCK);
    burn_cpu(4 * A_FEW_TICKS);
    CHECK(read(fd, &record, sizeof record) < 0 && errno == EAGAIN);
    raise(SIGWINCH);
    CHECK(syscall(SYS_rt_sigtimedwait, &all, NULL, &at_once, 8) == SIGWINCH);
    CHECK(syscall(SYS_rt_sigtimedwait, &all, NULL, &at_once, 8) < 0 && resizes == 1);
}

int main(void)
{
    stack_t stack;
    CHECK(syscall(SYS_sigaltstack, NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    CHECK(syscall(SYS_rt_sigprocmask, -1, (void *)8, NULL, 8) < 0 && errno == EFAULT);
    reset_and_restore_actions();
    collect_while_blocked();
    puts("ok");
}
