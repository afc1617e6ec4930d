/* main() leaves by pthread_exit() while three workers go on computing and allocating. The process
 * must end by itself with status 0 after the last worker, and must run its atexit() handler. */
#include "support/program.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { WORKERS = 3 };
static atomic_int finished;

static void *worker(void *unused)
{
    for (double end = now() + 0.5; now() < end;) {
        void *volatile block = malloc(5000);
        burn(0.001);
        free(block);
    }
    finished++;
    return unused;
}

static void report(void)
{
    if (finished != WORKERS)
        fail("the process ended with %d of %d workers finished", finished, WORKERS);
    puts("ok");
}

int main(void)
{
    atexit(report);
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&threads[i], NULL, worker, NULL))
            fail("pthread_create failed");
    burn(0.05);
    pthread_exit(NULL);
}
