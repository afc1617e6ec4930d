#include "agent/perf_event.h"

#include "agent/aside.h"
#include "agent/sampling.h"
#include "base/clock.h"
#include "wire/perf_attributes.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* If this much is left over with no tick in the kernel, the event has been throttled. */
#define MAX_UNCHARGED_NS (200 * NS_PER_MS)

struct opening {
    struct perf_event_attr attributes;
    struct f_owner_ex owner;
    int signal;
    size_t page_bytes;
    void *page;
};

/* The event lives on through its mapping. */
static void open_and_map(void *argument)
{
    struct opening *opening = argument;
    long fd = RAW_SYSCALL(SYS_perf_event_open, &opening->attributes, opening->owner.pid, -1, -1, 0);
    if (fd < 0 || RAW_SYSCALL(SYS_fcntl, fd, F_SETOWN_EX, &opening->owner) < 0 ||
        RAW_SYSCALL(SYS_fcntl, fd, F_SETSIG, opening->signal) < 0 ||
        RAW_SYSCALL(SYS_fcntl, fd, F_SETFL, O_ASYNC) < 0)
        return;
    long page = RAW_SYSCALL(SYS_mmap, NULL, opening->page_bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (page >= 0)
        opening->page = raw_pointer(page);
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
    thread->charge_limit_ns = 0;
    struct opening opening = {
        .attributes = perf_attributes(recording->period_ns),
        .owner = {F_OWNER_TID, (pid_t)thread->state.tid},
        .signal = sampling_signal(),
        .page_bytes = getauxval(AT_PAGESZ),
    };
    aside_run(open_and_map, &opening);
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
