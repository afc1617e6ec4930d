/* Finds the threads that never call us, for a program that profiles itself. */
#include "agent/interrupter.h"
#include "agent/lifecycle.h"
#include "agent/sampling.h"
#include "base/raw_syscall.h"

#include <dirent.h>
#include <stdlib.h>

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
        if (seen && tid && tid != interrupter_tid() && tid != RAW_SYSCALL(SYS_gettid, 0))
            seen[(*count)++].tid = tid;
        free(entries[i]);
    }
    free(entries);
    if (seen)
        qsort(seen, *count, sizeof *seen, by_tid);
    return seen;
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
    size_t count = 0;
    struct sighting *seen = list_threads(&count);
    thread_lock();
    if (seen && lifecycle_is_recording() && sampling_finds_threads())
        reconcile(seen, count);
    thread_unlock();
    free(seen);
}
