/* Two threads follow each burst of computing with one of seven timed waits, and never retry on
 * EINTR. With no signal handlers in the program, every wait must end by its timeout and not early.
 * */
#include "support/program.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

enum { NANOSLEEP, USLEEP, POLL, SELECT, EPOLL_WAIT, SEM_TIMEDWAIT, RECV, KINDS };
enum { WAIT_MS = 4 };
static const char *const names[KINDS] = {"nanosleep",  "usleep",        "poll", "select",
                                         "epoll_wait", "sem_timedwait", "recv"};
static int sockets[2], epoll;
static sem_t never_posted;

static int times_out(int kind)
{
    struct timespec when = {0, WAIT_MS * 1000000};
    struct epoll_event event;
    char byte;
    switch (kind) {
    case NANOSLEEP:
        return nanosleep(&when, NULL) == 0;
    case USLEEP:
        return usleep(WAIT_MS * 1000) == 0;
    case POLL:
        return poll(&(struct pollfd){sockets[0], POLLIN, 0}, 1, WAIT_MS) == 0;
    case SELECT:
        return select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_MS * 1000}) == 0;
    case EPOLL_WAIT:
        return epoll_wait(epoll, &event, 1, WAIT_MS) == 0;
    case SEM_TIMEDWAIT:
        clock_gettime(CLOCK_REALTIME, &when);
        when.tv_nsec += WAIT_MS * 1000000;
        when.tv_sec += when.tv_nsec / 1000000000;
        when.tv_nsec %= 1000000000;
        return sem_timedwait(&never_posted, &when) < 0 && errno == ETIMEDOUT;
    default:
        return recv(sockets[0], &byte, 1, 0) < 0 && errno == EAGAIN;
    }
}

static void *worker(void *unused)
{
    int round = 0;
    for (double end = now() + 0.8; round < KINDS || now() < end; round++) {
        int kind = round % KINDS;
        burn(0.001 + round % 10 * 0.0003);
        double start = now();
        if (!times_out(kind))
            fail("%s: %m", names[kind]);
        /* A socket's timeout is counted in kernel ticks, so it has no exact lower bound. */
        if (kind != RECV && now() - start < WAIT_MS * 0.0009)
            fail("%s returned early", names[kind]);
    }
    return unused;
}

int main(void)
{
    struct timeval timeout = {0, WAIT_MS * 1000};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) ||
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
        (epoll = epoll_create1(0)) < 0 || sem_init(&never_posted, 0, 0))
        fail("setting up: %m");
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker, NULL))
        fail("pthread_create failed");
    worker(NULL);
    pthread_join(thread, NULL);
    puts("ok");
}
