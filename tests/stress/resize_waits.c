/* Another process resizes the terminal while this one waits. If the program ignores or blocks
 * SIGWINCH, every wait must run to its timeout. If it has a handler, a read must be restarted or
 * interrupted as SA_RESTART says. */
#include "stress/hazard.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <threads.h>

enum { WAIT_MS = 15, WAIT_NS = WAIT_MS * 1000000, KINDS = 12 };

static int epoll, wakeup[2];
static sem_t never_posted;

static struct timespec deadline(void)
{
    double end = now() + WAIT_MS / 1e3;
    return (struct timespec){(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
}

static bool times_out(int kind)
{
    struct timespec wait = {0, WAIT_NS}, end = deadline();
    sigset_t resize = set_of(SIGWINCH), other = set_of(SIGUSR1);
    struct epoll_event event;
    switch (kind) {
    case 0:
        return nanosleep(&wait, NULL) == 0;
    case 1:
        return usleep(WAIT_MS * 1000) == 0;
    case 2:
        return clock_nanosleep(CLOCK_MONOTONIC, 0, &wait, NULL) == 0;
    case 3:
        return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == 0;
    case 4:
        return thrd_sleep(&wait, NULL) == 0;
    case 5:
        return poll(NULL, 0, WAIT_MS) == 0;
    case 6:
        return ppoll(NULL, 0, &wait, &resize) == 0;
    case 7:
        return select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_NS / 1000}) == 0;
    case 8:
        return pselect(0, NULL, NULL, NULL, &wait, NULL) == 0;
    case 9:
        return epoll_wait(epoll, &event, 1, WAIT_MS) == 0;
    case 10:
        return sem_clockwait(&never_posted, CLOCK_MONOTONIC, &end) < 0 && errno == ETIMEDOUT;
    default:
        return sigtimedwait(&other, NULL, &wait) < 0 && errno == EAGAIN;
    }
}

static void wait_in_every_way(void)
{
    for (int kind = 0; kind < KINDS; kind++) {
        burn_cpu(0.01);
        double start = now();
        if (!times_out(kind) || now() - start < WAIT_MS * 0.0009)
            fail("wait %d ended early: %m", kind);
    }
}

static void do_nothing(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
}

static void wake_reader(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    static int calls;
    if (++calls == 5)
        CHECK(write(wakeup[1], "", 1) == 1);
}

static pid_t start_resizing(void)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (kill(parent, SIGWINCH) == 0)
        usleep(2000);
    _exit(0);
}

int main(void)
{
    epoll = epoll_create1(0);
    CHECK(pipe(wakeup) == 0 && sem_init(&never_posted, 0, 0) == 0);
    pid_t resizer = start_resizing();
    wait_in_every_way();

    change_mask(SIG_BLOCK, set_of(SIGWINCH));
    handle(SIGWINCH, do_nothing, 0, set_of(0));
    wait_in_every_way();
    change_mask(SIG_UNBLOCK, set_of(SIGWINCH));

    char byte;
    CHECK(read(wakeup[0], &byte, 1) < 0 && errno == EINTR);
    CHECK(sem_wait(&never_posted) < 0 && errno == EINTR);
    CHECK(waitpid(resizer, NULL, 0) < 0 && errno == EINTR);
    handle(SIGWINCH, wake_reader, SA_RESTART, set_of(0));
    CHECK(read(wakeup[0], &byte, 1) == 1);
    CHECK(poll(NULL, 0, -1) < 0 && errno == EINTR && pause() < 0 && sleep(100) > 0);

    kill(resizer, SIGKILL);
    status_of(resizer);
    puts("ok");
}
