/* Thousands of threads at once. A process may have only 65,530 mappings, of which each thread takes
 * two, so a profiler that added its own for each would bring the limit on threads down. */
#include "stress/hazard.h"

enum { THREADS = 2000 };

static pthread_barrier_t counted;

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

static void *idle(void *started)
{
    ++*(_Atomic int *)started;
    pthread_barrier_wait(&counted);
    return NULL;
}

int main(void)
{
    static pthread_t threads[THREADS];
    static _Atomic int started;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_barrier_init(&counted, NULL, THREADS + 1);
    int before = count_mappings();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], &attributes, idle, (void *)&started) == 0);
    while (started < THREADS)
        usleep(1000);
    int added = count_mappings() - before;
    if (added > 2 * THREADS + THREADS / 4)
        fail("%d mappings for %d threads", added, THREADS);
    burn_cpu(4 * A_FEW_TICKS);
    pthread_barrier_wait(&counted);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    puts("ok");
}
