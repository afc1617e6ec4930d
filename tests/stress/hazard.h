/* What the programs that play with signals, threads and children have in common. */
#pragma once

#include "support/program.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* CPU time in which a profiler surely ticks a few times. */
#define A_FEW_TICKS 0.025

static inline sigset_t set_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    if (signal)
        sigaddset(&set, signal);
    return set;
}

static inline sigset_t full_set(void)
{
    sigset_t set;
    sigfillset(&set);
    return set;
}

static inline void change_mask(int how, sigset_t set)
{
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline bool is_blocked(int signal)
{
    sigset_t set;
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    return sigismember(&set, signal);
}

static inline bool is_pending(int signal)
{
    sigset_t set;
    sigpending(&set);
    return sigismember(&set, signal);
}

static volatile sig_atomic_t resizes;

static inline void count_resize(int signal)
{
    resizes += signal == SIGWINCH;
}

typedef void info_handler(int signal, siginfo_t *info, void *context);

static inline void handle(int signal, info_handler *handler, int flags, sigset_t mask)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO};
    action.sa_mask = mask;
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

/* Runs the routine on that many threads at once, and waits for them. */
static inline void run_threads(int count, void *(*routine)(void *), void *argument)
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(routine, argument);
    for (int i = 0; i < count; i++)
        join_thread(threads[i]);
}

static inline int status_of(pid_t child)
{
    int status;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    return status;
}

/* Runs a function in a child process, and returns the child's status. */
static inline int status_in_child(void (*function)(void))
{
    pid_t child = fork();
    if (child == 0) {
        function();
        exit(0);
    }
    return status_of(child);
}

/* Returns once the thread or process is asleep in the kernel. */
static inline void await_sleep_of(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    for (char state = 0; state != 'S'; usleep(500)) {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
        fclose(file);
    }
}
