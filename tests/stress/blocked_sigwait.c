/* Blocks every signal in all its threads, computes, and collects signals with sigwait() and a
 * signalfd. Only the signals that it sent itself may come out, and a new thread must inherit the
 * full mask. */
#include "support/program.h"

#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>

static sigset_t blocked;

static void *worker(void *unused)
{
    burn(0.5);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int sig = 1; sig <= SIGRTMAX; sig++)
        if (sigismember(&mask, sig) != sigismember(&blocked, sig))
            fail("signal %d is not blocked in a new thread", sig);
    return unused;
}

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    if (fd < 0)
        fail("signalfd: %m");
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, worker, NULL))
            fail("pthread_create failed");

    for (double end = now() + 0.5; now() < end;) {
        int sig = 0;
        burn(0.01);
        kill(getpid(), SIGUSR1);
        if (sigwait(&all, &sig) || sig != SIGUSR1)
            fail("sigwait gave signal %d", sig);

        struct signalfd_siginfo info = {0};
        burn(0.01);
        kill(getpid(), SIGUSR2);
        if (read(fd, &info, sizeof info) != sizeof info || info.ssi_signo != SIGUSR2)
            fail("the signalfd gave signal %u", info.ssi_signo);
        if (read(fd, &info, sizeof info) > 0)
            fail("signal %u is pending, and nobody sent it", info.ssi_signo);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    puts("ok");
}
