/* Recurses 500,000 calls deep on a thread with a large stack, and computes at the bottom. It must
 * keep making progress, and every frame must keep its value. */
#include "support/program.h"

#include <pthread.h>

enum { DEPTH = 500000 };

__attribute__((noinline)) static long descend(long depth)
{
    volatile long mine = depth;
    if (depth == 0) {
        burn(0.1);
        return 0;
    }
    long below = descend(depth - 1);
    return below + mine;
}

static void *worker(void *unused)
{
    for (double end = now() + 0.5; now() < end;)
        if (descend(DEPTH) != (long)DEPTH * (DEPTH + 1) / 2)
            fail("a frame lost its value");
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attr;
    if (pthread_attr_init(&attr) || pthread_attr_setstacksize(&attr, 64 << 20) ||
        pthread_create(&thread, &attr, worker, NULL))
        fail("could not start a thread with a large stack");
    pthread_join(thread, NULL);
    puts("ok");
}
