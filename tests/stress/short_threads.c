/* Starts and joins thousands of threads that each live for microseconds; half leave by
 * pthread_exit(). Each must hand back its result, and they must not leave descriptors or timers
 * behind. */
#include "support/program.h"

#include <dirent.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { BATCH = 16, LEAK_LIMIT = 200 };

static void *worker(void *token)
{
    spin(10000);
    if ((uintptr_t)token % 2)
        pthread_exit(token);
    return token;
}

static int count_descriptors_and_timers(void)
{
    int count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors) {
        while (readdir(descriptors))
            count++;
        closedir(descriptors);
    }
    FILE *timers = fopen("/proc/self/timers", "r");
    if (timers) {
        for (char line[128]; fgets(line, sizeof line, timers);)
            count += !strncmp(line, "ID:", 3);
        fclose(timers);
    }
    return count;
}

int main(void)
{
    int before = count_descriptors_and_timers();
    double end = process_cpu_now() + 0.4;
    for (uintptr_t started = 0; started < 2000 || process_cpu_now() < end; started += BATCH) {
        pthread_t threads[BATCH];
        for (uintptr_t i = 0; i < BATCH; i++) {
            int error = pthread_create(&threads[i], NULL, worker, (void *)(started + i));
            if (error)
                fail("pthread_create: %s", strerror(error));
        }
        for (uintptr_t i = 0; i < BATCH; i++) {
            void *result;
            if (pthread_join(threads[i], &result) || result != (void *)(started + i))
                fail("a thread's result was lost");
        }
    }
    int leaked = count_descriptors_and_timers() - before;
    if (leaked > LEAK_LIMIT)
        fail("%d descriptors or timers were left behind", leaked);
    puts("ok");
}
