/* Handles, blocks, sends and collects every signal that can be caught. Each must arrive exactly
 * once, and each mask and action must read back as it was set. */
#include "stress/hazard.h"

static volatile sig_atomic_t counts[NSIG];

static void count(int signal, siginfo_t *info, void *context)
{
    CHECK(context && info->si_signo == signal);
    counts[signal]++;
}

/* SIGCONT and the signals that stop a process cancel each other while they are pending. */
static bool usable(int signal)
{
    bool reserved = signal > SIGSYS && signal < SIGRTMIN;
    return signal != SIGKILL && signal != SIGSTOP && signal != SIGCONT && !reserved;
}

static void send_all(int last)
{
    for (int signal = 1; signal <= last; signal++)
        if (usable(signal))
            kill(getpid(), signal);
    burn_cpu(A_FEW_TICKS);
}

static void expect_each_once(int last)
{
    for (int signal = 1; signal < NSIG; signal++) {
        if (counts[signal] != (usable(signal) && signal <= last))
            fail("signal %d came %d times", signal, counts[signal]);
        counts[signal] = 0;
    }
}

static void block_only(int signal)
{
    change_mask(SIG_SETMASK, set_of(signal));
    raise(signal);
    for (int other = 1; other < NSIG; other++)
        CHECK(is_blocked(other) == (other == signal) && is_pending(other) == (other == signal));
    change_mask(SIG_SETMASK, set_of(0));
}

static void raise_last_signal(void)
{
    signal(NSIG - 1, SIG_DFL);
    raise(NSIG - 1);
}

int main(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        if (!usable(signal))
            continue;
        struct sigaction action;
        CHECK(sigaction(signal, NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
        handle(signal, count, 0, set_of(SIGWINCH));
        CHECK(sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == count);
        CHECK(sigismember(&action.sa_mask, SIGWINCH) && !sigismember(&action.sa_mask, NSIG - 1));
    }
    burn_cpu(8 * A_FEW_TICKS);
    send_all(NSIG - 1);
    expect_each_once(NSIG - 1);

    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (usable(signal))
            block_only(signal);
    expect_each_once(SIGRTMAX);

    sigset_t all = full_set();
    change_mask(SIG_SETMASK, all);
    for (int signal = 1; signal < NSIG; signal++)
        CHECK(!usable(signal) || is_blocked(signal));
    send_all(NSIG - 1);
    for (int signal; (signal = sigtimedwait(&all, NULL, &(struct timespec){0})) > 0;)
        counts[signal]++;
    expect_each_once(NSIG - 1);
    send_all(NSIG - 1);
    change_mask(SIG_SETMASK, set_of(0));
    expect_each_once(NSIG - 1);

    CHECK(status_in_child(raise_last_signal) == NSIG - 1);
    puts("ok");
}
