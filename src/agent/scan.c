/* Finds the threads that never call us, for a program that profiles itself. */
#include "agent/interrupter.h"
#include "agent/lifecycle.h"
#include "agent/sampling.h"
#include "base/clock.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A listing takes a descriptor, and time for each thread. So one is made when the number of threads
 * has changed, and only now and then in case as many have come as have gone. */
#define RELIST_INTERVAL_NS (100 * NS_PER_MS)

static _Atomic size_t listed_count;
static _Atomic uint64_t listed_ns;

struct sighting {
    uint32_t tid;
    bool is_known;
};

static int by_tid(const void *left, const void *right)
{
    uint32_t a = ((const struct sighting *)left)->tid;
    uint32_t b = ((const struct sighting *)right)->tid;
    return (a > b) - (a < b);
}

/* Returns the threads in order of id, for the caller to free. */
static struct sighting *list_threads(size_t *count)
{
    struct dirent **entries;
    int entry_count = scandir("/proc/self/task", &entries, NULL, NULL);
    if (entry_count <= 0)
        return NULL;
    struct sighting *seen = calloc((size_t)entry_count, sizeof *seen);
    for (int i = 0; i < entry_count; i++) {
        uint32_t tid = (uint32_t)strtoul(entries[i]->d_name, NULL, 10);
        if (seen && tid && tid != interrupter_tid() && tid != sampling_collector_tid() &&
            tid != sampling_observer_tid())
            seen[(*count)++].tid = tid;
        free(entries[i]);
    }
    free(entries);
    if (seen)
        qsort(seen, *count, sizeof *seen, by_tid);
    return seen;
}

/* Ours included; 0 if it is not known. */
static size_t count_threads(void)
{
    struct stat status;
    return stat("/proc/self/task", &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

static bool is_alive(uint32_t tid)
{
    return RAW_SYSCALL(SYS_tgkill, RAW_SYSCALL(SYS_getpid, 0), tid, 0) != -ESRCH;
}

static void reconcile(struct sighting *seen, size_t count)
{
    for (struct thread *thread = thread_list; thread; thread = thread->next) {
        if (thread->life == THREAD_POOLED)
            continue;
        struct sighting key = {.tid = thread->state.tid};
        struct sighting *match = bsearch(&key, seen, count, sizeof *seen, by_tid);
        /* A listing can skip a thread while others end, so absence alone proves nothing. */
        if (match)
            match->is_known = true;
        else if (thread->life == THREAD_FOUND && !is_alive(key.tid))
            thread_drop(thread);
    }
    for (size_t i = 0; i < count; i++)
        if (!seen[i].is_known && is_alive(seen[i].tid))
            thread_add_found(seen[i].tid);
}

void lark_private_scan(void)
{
    if (!lifecycle_is_recording() || !sampling_finds_threads())
        return;
    size_t total = count_threads();
    uint64_t now_ns = clock_now_ns();
    bool is_first = RAW_SYSCALL(SYS_gettid, 0) != sampling_collector_tid();
    if (!is_first && total == listed_count && now_ns - listed_ns < RELIST_INTERVAL_NS)
        return;
    listed_count = total;
    listed_ns = now_ns;
    size_t count = 0;
    struct sighting *seen = list_threads(&count);
    thread_lock();
    if (seen && lifecycle_is_recording() && sampling_finds_threads())
        reconcile(seen, count);
    thread_unlock();
    free(seen);
}

bool lark_private_has_threads(void)
{
    thread_lock();
    const struct thread *thread = thread_list;
    while (thread && thread->life != THREAD_REGISTERED)
        thread = thread->next;
    thread_unlock();
    return thread;
}

bool lark_private_is_alone(size_t callers_count)
{
    /* A main thread that has ended stays in the count, but has no program any more. */
    char path[1];
    size_t own_count = callers_count + (interrupter_tid() != 0);
    return readlink("/proc/self/exe", path, sizeof path) < 0 && errno == ENOENT &&
           count_threads() == own_count + 1;
}
