/* Computes with SIGWINCH blocked, and collects it in every way. Nothing may be pending until it is
 * sent, several must merge into one, and it must go to a thread that wants it. */
#include "stress/hazard.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

static _Atomic int handled;
static _Atomic pid_t handled_by, listener;

static void count(int signal)
{
    (void)signal;
    handled_by = gettid();
    handled++;
}

static void resize_twice(void)
{
    handled = 0;
    burn_cpu(A_FEW_TICKS);
    CHECK(!is_pending(SIGWINCH));
    kill(getpid(), SIGWINCH);
    kill(getpid(), SIGWINCH);
    burn_cpu(A_FEW_TICKS);
    CHECK(is_pending(SIGWINCH) && handled == 0);
}

static void expect_interruption(int result)
{
    CHECK(result < 0 && errno == EINTR && handled == 1);
    CHECK(is_blocked(SIGWINCH) && !is_pending(SIGWINCH));
}

static void unblock_for_a_while(void)
{
    sigset_t none = set_of(0), resize = set_of(SIGWINCH);
    struct epoll_event event;
    resize_twice();
    change_mask(SIG_UNBLOCK, resize);
    CHECK(handled == 1);
    change_mask(SIG_BLOCK, resize);

    resize_twice();
    CHECK(ppoll(NULL, 0, &(struct timespec){0, 1000000}, &resize) == 0 && handled == 0);
    expect_interruption(sigsuspend(&none));
    resize_twice();
    expect_interruption(ppoll(NULL, 0, NULL, &none));
    resize_twice();
    expect_interruption(pselect(0, NULL, NULL, NULL, NULL, &none));
    resize_twice();
    expect_interruption(epoll_pwait(epoll_create1(0), &event, 1, -1, &none));
}

static void dequeue(void)
{
    sigset_t resize = set_of(SIGWINCH);
    siginfo_t info;
    int signal;
    resize_twice();
    CHECK(sigwait(&resize, &signal) == 0 && signal == SIGWINCH);
    resize_twice();
    CHECK(sigwaitinfo(&resize, &info) == SIGWINCH && info.si_signo == SIGWINCH);
    CHECK(info.si_pid == getpid() && info.si_errno == 0);
    CHECK(sigtimedwait(&resize, &info, &(struct timespec){0}) < 0 && errno == EAGAIN);

    struct pollfd source = {signalfd(-1, &resize, SFD_NONBLOCK), POLLIN, 0};
    struct signalfd_siginfo records[2];
    resize_twice();
    CHECK(poll(&source, 1, 0) == 1 && read(source.fd, records, sizeof records) == sizeof *records);
    CHECK(records->ssi_signo == SIGWINCH && records->ssi_pid == (uint32_t)getpid());
    burn_cpu(A_FEW_TICKS);
    CHECK(poll(&source, 1, 0) == 0 && handled == 0);
}

static void *await_handler(void *unused)
{
    sigset_t none = set_of(0);
    CHECK(is_blocked(SIGWINCH));
    listener = gettid();
    sigsuspend(&none);
    return unused;
}

static void *await_signal(void *unused)
{
    sigset_t resize = set_of(SIGWINCH);
    listener = gettid();
    CHECK(sigwaitinfo(&resize, NULL) == SIGWINCH);
    return unused;
}

static void hand_to_thread(void *(*routine)(void *))
{
    listener = 0;
    pthread_t thread = start_thread(routine, NULL);
    while (!listener)
        usleep(100);
    await_sleep_of(listener);
    kill(getpid(), SIGWINCH);
    join_thread(thread);
}

static void expect_nothing_pending(void)
{
    CHECK(is_blocked(SIGWINCH) && !is_pending(SIGWINCH));
}

int main(void)
{
    change_mask(SIG_BLOCK, set_of(SIGWINCH));
    dequeue();
    hand_to_thread(await_signal);
    signal(SIGWINCH, count);
    unblock_for_a_while();
    dequeue();
    hand_to_thread(await_handler);
    CHECK(handled == 1 && handled_by == listener);

    resize_twice();
    CHECK(status_in_child(expect_nothing_pending) == 0);
    signal(SIGWINCH, SIG_IGN);
    expect_nothing_pending();
    puts("ok");
}
