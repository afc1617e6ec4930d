/* crowd processes N: forks N children, one after another, and prints its parent's peak memory in
 * KiB after a tenth of them and at the end.
 * crowd threads N: has N threads alive at once, each with a name and a little work. */
#include "support/program.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static pthread_barrier_t all_started;

static void print_parent_memory(void)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    CHECK(status);
    for (long kib; fgets(line, sizeof line, status);)
        if (sscanf(line, "VmHWM: %ld", &kib) == 1)
            printf("%ld\n", kib);
    fclose(status);
}

static void run_processes(int count)
{
    for (int i = 1; i <= count; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK(child > 0 && waitpid(child, NULL, 0) == child);
        if (i == count / 10 || i == count)
            print_parent_memory();
    }
}

static void *member(void *unused)
{
    pthread_setname_np(pthread_self(), "member");
    pthread_barrier_wait(&all_started);
    burn_cpu(0.001);
    return unused;
}

static void run_threads(int count)
{
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &attributes, member, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    (strcmp(argv[1], "threads") == 0 ? run_threads : run_processes)(atoi(argv[2]));
    return 0;
}
