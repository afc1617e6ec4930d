/* Threads with PTHREAD_STACK_MIN stacks fill all but 6 KiB, most of which the C library has taken,
 * and compute there. The threads must start, must not overflow, and must find their data intact. */
#include "support/program.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static size_t used;
static atomic_int stop;

/* Calls nothing: there is no room left for the dynamic linker's lazy binding. */
static void *worker(void *unused)
{
    volatile unsigned char data[used];
    do {
        for (size_t i = 0; i < used; i++)
            data[i] = i % 251;
        for (size_t i = 0; i < used; i++)
            if (data[i] != i % 251)
                return "stack data was overwritten";
    } while (!stop);
    return unused;
}

int main(void)
{
    used = PTHREAD_STACK_MIN - 6 * 1024;
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    if (pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN))
        fail("the smallest stack size was refused");

    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        int error = pthread_create(&threads[i], &attr, worker, NULL);
        if (error)
            fail("pthread_create: %s", strerror(error));
    }
    burn(0.5);
    stop = 1;
    for (int i = 0; i < 3; i++) {
        void *problem;
        pthread_join(threads[i], &problem);
        if (problem)
            fail("%s", (char *)problem);
    }
    puts("ok");
}
