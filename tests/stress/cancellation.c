/* Cancels threads that are computing, or waiting in each kind of call, with every signal blocked.
 * Each must run its cleanup handler and end as cancelled. */
#include "stress/hazard.h"

#include <poll.h>
#include <semaphore.h>
#include <stdint.h>

enum way { ASYNCHRONOUSLY, TESTING, READING, SLEEPING, POLLING, AWAITING_SIGNAL, IN_SYSTEM, WAYS };

static sem_t ready;
static int never_written[2];
static _Atomic int cleanups;

static void clean_up(void *unused)
{
    (void)unused;
    burn_cpu(0.005);
    cleanups++;
}

static void linger(enum way way)
{
    sigset_t all = full_set();
    char byte;
    int signal;
    switch (way) {
    case ASYNCHRONOUSLY:
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); // NOLINT(cert-pos47-c)
        for (;;)
            spin(1000);
    case TESTING:
        for (;; pthread_testcancel())
            spin(1000);
    case READING:
        fail("read gave %zd", read(never_written[0], &byte, 1));
    case SLEEPING:
        fail("sleep gave %u", sleep(100));
    case POLLING:
        fail("ppoll gave %d", ppoll(NULL, 0, NULL, &all));
    case AWAITING_SIGNAL:
        sigdelset(&all, SIGCHLD);
        fail("sigwait gave %d", sigwait(&all, &signal));
    default:
        fail("system gave %d", system("exec sleep 100")); // NOLINT(cert-env33-c)
    }
}

static void *worker(void *way)
{
    pthread_cleanup_push(clean_up, NULL);
    change_mask(SIG_BLOCK, full_set());
    burn_cpu(A_FEW_TICKS);
    sem_post(&ready);
    linger((enum way)(uintptr_t)way);
    pthread_cleanup_pop(false);
    return NULL;
}

int main(void)
{
    CHECK(pipe(never_written) == 0 && sem_init(&ready, 0, 0) == 0);
    signal(SIGWINCH, SIG_IGN);
    for (int round = 0; round < 2 * WAYS; round++) {
        pthread_t thread = start_thread(worker, (void *)(uintptr_t)(round % WAYS));
        CHECK(sem_wait(&ready) == 0);
        burn_cpu(0.01);
        CHECK(pthread_cancel(thread) == 0);
        CHECK(join_thread(thread) == PTHREAD_CANCELED && cleanups == round + 1);
    }
    puts("ok");
}
