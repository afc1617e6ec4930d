/* Threads that wait in every usual way. Each function's true wall time is printed at the end. */
#include "support/stopwatch.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>

enum { ROUNDS = 4, WAIT_MS = 300 };

static int pipe_ends[2];
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    long entries[5];
    pthread_mutex_t lock;
} catalogue = {.lock = PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t bell_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t bell = PTHREAD_COND_INITIALIZER;
static int rings;
static pthread_barrier_t round_start, round_end;

TIMED(in_sleep, usleep(WAIT_MS * 1000))
TIMED(in_poll, poll(NULL, 0, WAIT_MS / 2))
TIMED(in_epoll, {
    struct epoll_event event;
    int fd = epoll_create1(0);
    CHECK(epoll_wait(fd, &event, 1, WAIT_MS / 2) == 0);
    close(fd);
})
TIMED(in_read, CHECK(read(pipe_ends[0], &(char){0}, 1) == 1))
TIMED(in_mutex, pthread_mutex_lock(&ledger_lock); pthread_mutex_unlock(&ledger_lock))
TIMED(in_member_mutex, pthread_mutex_lock(&catalogue.lock); pthread_mutex_unlock(&catalogue.lock))
TIMED(in_condition, {
    pthread_mutex_lock(&bell_lock);
    while (rings == 0)
        pthread_cond_wait(&bell, &bell_lock);
    rings--;
    pthread_mutex_unlock(&bell_lock);
})

static void in_poll_and_epoll(void)
{
    in_poll();
    in_epoll();
}

static void *take_part(void *wait)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&round_start);
        ((void (*)(void))wait)();
        pthread_barrier_wait(&round_end);
    }
    return NULL;
}

static void *keep_others_waiting(void *unused)
{
    pthread_setname_np(pthread_self(), "keeper");
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&ledger_lock);
        pthread_mutex_lock(&catalogue.lock);
        pthread_barrier_wait(&round_start);
        in_sleep();
        pthread_mutex_unlock(&catalogue.lock);
        pthread_mutex_unlock(&ledger_lock);
        CHECK(write(pipe_ends[1], "x", 1) == 1);
        pthread_mutex_lock(&bell_lock);
        rings++;
        pthread_cond_signal(&bell);
        pthread_mutex_unlock(&bell_lock);
        pthread_barrier_wait(&round_end);
    }
    printf("keeper_tid %d\n", gettid());
    return unused;
}

static void (*const waits[])(void) = {in_poll_and_epoll, in_read, in_mutex, in_member_mutex,
                                      in_condition};
static pthread_t threads[sizeof waits / sizeof *waits + 1];
enum { THREADS = sizeof threads / sizeof *threads };

TIMED(in_join, for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL))

int main(void)
{
    CHECK(pipe(pipe_ends) == 0);
    pthread_barrier_init(&round_start, NULL, THREADS);
    pthread_barrier_init(&round_end, NULL, THREADS);
    CHECK(pthread_create(&threads[0], NULL, keep_others_waiting, NULL) == 0);
    for (int i = 1; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, take_part, (void *)waits[i - 1]) == 0);
    in_join();
    return 0;
}
