/* Puts every signal back to its default action, as supervisors and shells do, and computes on two
 * threads. No signal may arrive and kill it. */
#include "support/program.h"

#include <pthread.h>
#include <signal.h>

static void *worker(void *unused)
{
    burn(0.4);
    return unused;
}

int main(void)
{
    burn(0.05);
    for (int sig = 1; sig <= SIGRTMAX; sig++)
        signal(sig, SIG_DFL);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, worker, NULL))
            fail("pthread_create failed");
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    puts("ok");
}
