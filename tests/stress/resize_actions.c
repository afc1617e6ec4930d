/* Handles SIGWINCH through every interface and with every flag. The handler must run once for each
 * signal and never otherwise, with the right sender, mask and stack, and the action must read back
 * as it was set. */
#include "stress/hazard.h"

#include <stdint.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static volatile struct {
    int count, code, value;
    pid_t sender;
    bool self_blocked, other_blocked;
    uintptr_t frame;
} seen;

static void note(int signal)
{
    CHECK(signal == SIGWINCH);
    seen.count++;
    seen.self_blocked = is_blocked(SIGWINCH);
    seen.other_blocked = is_blocked(SIGUSR1);
    seen.frame = (uintptr_t)__builtin_frame_address(0);
}

static void note_details(int signal, siginfo_t *info, void *context)
{
    CHECK(context && info->si_signo == SIGWINCH && info->si_errno == 0);
    note(signal);
    seen.code = info->si_code;
    seen.sender = info->si_pid;
    seen.value = info->si_value.sival_int;
}

static struct sigaction current_action(void)
{
    struct sigaction action;
    CHECK(sigaction(SIGWINCH, NULL, &action) == 0);
    return action;
}

/* How often the handler runs for one signal amid computing. */
static int runs(void)
{
    seen.count = 0;
    burn_cpu(A_FEW_TICKS / 2);
    kill(getpid(), SIGWINCH);
    return seen.count;
}

static void try_flags(int flags)
{
    const int visible = SA_NODEFER | SA_RESETHAND | SA_RESTART | SA_ONSTACK | SA_SIGINFO;
    handle(SIGWINCH, note_details, flags, set_of(SIGUSR1));
    struct sigaction action = current_action();
    CHECK(action.sa_sigaction == note_details &&
          (action.sa_flags & visible) == (flags | SA_SIGINFO));
    CHECK(sigismember(&action.sa_mask, SIGUSR1) && !sigismember(&action.sa_mask, SIGUSR2));

    CHECK(runs() == 1 && seen.code == SI_USER && seen.sender == getpid());
    CHECK(seen.other_blocked && seen.self_blocked == !(flags & SA_NODEFER));
    CHECK((uintptr_t)__builtin_frame_address(0) - seen.frame < 65536);
    CHECK((current_action().sa_handler == SIG_DFL) == !!(flags & SA_RESETHAND));
    CHECK(runs() == !(flags & SA_RESETHAND));
}

static void try_old_interfaces(void)
{
    signal(SIGWINCH, SIG_IGN);
    CHECK(runs() == 0 && signal(SIGWINCH, note) == SIG_IGN && runs() == 1 && seen.self_blocked);
    CHECK(current_action().sa_flags & SA_RESTART);
    CHECK(siginterrupt(SIGWINCH, true) == 0 && !(current_action().sa_flags & SA_RESTART));
    CHECK(ssignal(SIGWINCH, note) == note && !(current_action().sa_flags & SA_RESTART));
    CHECK(sysv_signal(SIGWINCH, note) == note && runs() == 1 && !seen.self_blocked && runs() == 0);
    CHECK(sigset(SIGWINCH, note) == SIG_DFL && sigset(SIGWINCH, SIG_HOLD) == note && runs() == 0);
    CHECK(sigrelse(SIGWINCH) == 0 && seen.count == 1);
    CHECK(sighold(SIGWINCH) == 0 && runs() == 0 && sigpause(SIGWINCH) < 0 && seen.count == 1);
    int resize = 1 << (SIGWINCH - 1);
    CHECK(sigsetmask(0) == resize && sigblock(resize) == 0 && runs() == 0);
    CHECK(sigignore(SIGWINCH) == 0 && sigset(SIGWINCH, note) == SIG_HOLD && seen.count == 0);
}

static void try_other_senders(void)
{
    handle(SIGWINCH, note_details, 0, set_of(0));
    CHECK(sigqueue(getpid(), SIGWINCH, (union sigval){.sival_int = 5}) == 0);
    CHECK(seen.code == SI_QUEUE && seen.value == 5);

    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH};
    event.sigev_value.sival_int = 6;
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    seen.count = 0;
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL) == 0);
    while (!seen.count)
        spin(1000);
    CHECK(seen.code == SI_TIMER && seen.value == 6);
}

/* A vforked child shares our memory, but not our actions. */
static void reset_in_vforked_child(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        signal(SIGWINCH, SIG_DFL); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    CHECK(status_of(child) == 0 && runs() == 1);
}

int main(void)
{
    CHECK(current_action().sa_handler == SIG_DFL && runs() == 0);
    const int flags[] = {0,          SA_RESTART,
                         SA_NODEFER, SA_RESETHAND,
                         SA_ONSTACK, SA_ONSTACK | SA_NODEFER | SA_RESETHAND};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        try_flags(flags[i]);
    try_old_interfaces();
    try_other_senders();
    reset_in_vforked_child();
    puts("ok");
}
