#include "agent/journal.h"

#include "agent/lifecycle.h"
#include "base/clock.h"
#include "capture/recording.h"

#include <pthread.h>
#include <stdlib.h>

#define PATIENCE_NS (250 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region *unpublished;
static bool gave_up; /* the collector has stopped reading, so waiting again would only hurt */

void journal_lock_bare(void)
{
    pthread_mutex_lock(&lock);
}

void journal_unlock(void)
{
    unpublished = NULL;
    pthread_mutex_unlock(&lock);
}

static void guard_forks(void)
{
    lifecycle_follow_forks();
    /* We call malloc with the lock held, so fork must take our lock before the allocator's. It
     * takes them in reverse order of registration, and an allocator registers at its first use. */
    void *volatile block = malloc(1);
    free(block);
    pthread_atfork(journal_lock_bare, journal_unlock, NULL);
}

void journal_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    journal_lock_bare();
}

void journal_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unpublished = NULL;
}

void journal_begin(struct region *region)
{
    unpublished = region;
    gave_up = false;
}

static void append(struct region *region, const struct record_head *record)
{
    uint64_t deadline_ns = record->time_ns + PATIENCE_NS;
    struct timespec nap = timespec_from_ns(NS_PER_MS);
    while (!ring_append(region_journal(region), record)) {
        if (gave_up || region->stop || clock_now_ns() > deadline_ns) {
            gave_up = true;
            region_count(region, COUNTER_LOST_NAMES, 1);
            return;
        }
        RAW_SYSCALL(SYS_nanosleep, &nap, NULL);
    }
    gave_up = false;
    region_tell_reader(region);
}

void journal_write(struct record_head *record)
{
    /* The lock keeps a recording from ending, so there is no need to hold it. */
    struct recording *recording = recording_anchor ? recording_anchor->recording : NULL;
    struct region *region = recording ? recording->region : unpublished;
    if (!region)
        return;
    record->time_ns = clock_now_ns();
    append(region, record);
}
