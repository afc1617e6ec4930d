#include "agent/perf_event.h"

#include "agent/sampling.h"
#include "base/clock.h"
#include "wire/perf_attributes.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_WAITS_FOR_OPENER = 1000 };

/* If this much is left over with no tick in the kernel, the event has been throttled. */
#define MAX_UNCHARGED_NS (200 * NS_PER_MS)

/* glibc's own name for clone(), which neither a sanitizer nor our preload wraps. */
int __clone(int (*routine)(void *), void *stack, int flags, void *argument, ...); // NOLINT

struct opening {
    struct perf_event_attr attributes;
    struct f_owner_ex owner;
    int signal;
    size_t page_bytes;
    void *page;
};

/* Runs on a momentary thread with an empty table of descriptors, since a descriptor in the
 * program's table, however briefly, would shift the numbers that its other threads get. The event
 * lives on through its mapping. */
static int open_and_map(void *argument)
{
    struct opening *opening = argument;
    if (RAW_SYSCALL(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return 0;
    long fd = RAW_SYSCALL(SYS_perf_event_open, &opening->attributes, opening->owner.pid, -1, -1, 0);
    if (fd < 0 || RAW_SYSCALL(SYS_fcntl, fd, F_SETOWN_EX, &opening->owner) < 0 ||
        RAW_SYSCALL(SYS_fcntl, fd, F_SETSIG, opening->signal) < 0 ||
        RAW_SYSCALL(SYS_fcntl, fd, F_SETFL, O_ASYNC) < 0)
        return 0;
    long page = RAW_SYSCALL(SYS_mmap, NULL, opening->page_bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (page >= 0)
        opening->page = raw_pointer(page);
    return 0;
}

/* The time that the kernel has booked to the thread as its own, which it does tick by tick. */
static uint64_t kernel_ticks_ns(void)
{
    enum { USER_AND_KERNEL = 0, USER = 1, KIND_MASK = 3 };
    clockid_t clock = clock_of_thread(0) & ~KIND_MASK;
    uint64_t user_ns = clock_read_ns(clock | USER);
    return clock_read_ns(clock | USER_AND_KERNEL) - user_ns;
}

void perf_event_open_own(const struct recording *recording, struct thread *thread)
{
    thread->perf_tried = true;
    struct opening opening = {
        .attributes = perf_attributes(recording->period_ns),
        .owner = {F_OWNER_TID, (pid_t)thread->state.tid},
        .signal = sampling_signal(),
        .page_bytes = getauxval(AT_PAGESZ),
    };
    /* It inherits the handler's mask, so no signal lands on it. Its stack is the scratch. */
    uintptr_t stack = (uintptr_t)&thread->handler_scratch.record.words[128] & ~(uintptr_t)15;
    int opener = __clone(open_and_map, raw_pointer((long)stack),
                         CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                             CLONE_SYSVSEM | CLONE_VFORK,
                         &opening);
    /* unshare and setns refuse a process with a second thread, even one that is just ending. */
    long pid = RAW_SYSCALL(SYS_getpid, 0);
    struct timespec nap = timespec_from_ns(20 * NS_PER_US);
    for (unsigned i = 0;
         opener > 0 && i < MAX_WAITS_FOR_OPENER && RAW_SYSCALL(SYS_tgkill, pid, opener, 0) == 0;
         i++)
        RAW_SYSCALL(SYS_nanosleep, &nap, NULL);

    thread->perf_page = opening.page;
    thread->kernel_ticks_ns = kernel_ticks_ns();
    if (!opening.page)
        region_count(recording->region, COUNTER_PERF_REFUSED, 1);
}

void perf_event_close(struct thread *thread)
{
    void *page = atomic_exchange(&thread->perf_page, NULL);
    if (page)
        RAW_SYSCALL(SYS_munmap, page, getauxval(AT_PAGESZ));
}

bool perf_event_missed_tick(struct thread *thread, uint64_t uncharged_ns)
{
    uint64_t before_ns = thread->kernel_ticks_ns;
    thread->kernel_ticks_ns = kernel_ticks_ns();
    return thread->kernel_ticks_ns != before_ns || uncharged_ns > MAX_UNCHARGED_NS;
}
