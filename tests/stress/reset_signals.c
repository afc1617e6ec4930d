/* Puts every signal back to its default action, as supervisors and shells do, and computes on two
 * threads. No signal may arrive and kill it. */
#include "stress/hazard.h"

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
    run_threads(2, worker, NULL);
    puts("ok");
}
