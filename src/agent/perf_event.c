#include "agent/perf_event.h"

#include "agent/aside.h"
#include "agent/cpu_timer.h"
#include "agent/sampling.h"
#include "wire/perf_attributes.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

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
    cpu_timer_count_ticks(thread);
    if (!opening.page)
        region_count(recording->region, COUNTER_PERF_REFUSED, 1);
}

void perf_event_close(struct thread *thread)
{
    void *page = atomic_exchange(&thread->perf_page, NULL);
    if (page)
        RAW_SYSCALL(SYS_munmap, page, getauxval(AT_PAGESZ));
}
