#include "capture/memory.h"

#include "base/macros.h"
#include "base/raw_syscall.h"

#include <errno.h>
#include <sys/mman.h>

enum { PAGE_SHIFT = 12 }; /* the smallest that any kernel uses */
enum { GUARD_BYTES = 64 * 1024 };
/* MADV_GUARD_INSTALL, from Linux 6.13. Before that, a row's blocks have only a gap between them. */
enum { ADVICE_GUARD = 102 };

static bool page_readable(struct memory_probe *probe, uint64_t page)
{
    uint64_t *known = &probe->pages[page % COUNT_OF(probe->pages)];
    if (page == 0)
        return false;
    if (*known == page)
        return true;
    /* The kernel copies the new mask in before it rejects the unknown operation. Unlike
     * process_vm_readv, this is a call that every sandbox allows. */
    if (RAW_SYSCALL(SYS_rt_sigprocmask, -1, page << PAGE_SHIFT, NULL, 8) != -EINVAL)
        return false;
    *known = page;
    return true;
}

bool memory_readable(struct memory_probe *probe, uint64_t address, size_t size)
{
    uint64_t last = address + size - 1;
    if (last < address)
        return false;
    for (uint64_t page = address >> PAGE_SHIFT; page <= last >> PAGE_SHIFT; page++)
        if (!page_readable(probe, page))
            return false;
    return true;
}

bool memory_read(struct memory_probe *probe, uint64_t address, void *out, size_t size)
{
    if (!memory_readable(probe, address, size))
        return false;
    /* Not memcpy: a sanitizer's would object to the program's red zones. */
    const volatile char *from = memory_at(address);
    for (size_t i = 0; i < size; i++)
        ((char *)out)[i] = from[i];
    return true;
}

void *memory_map_guarded(size_t size)
{
    long start = RAW_SYSCALL(SYS_mmap, NULL, GUARD_BYTES + size, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start < 0)
        return NULL;
    /* After mlockall, all of it would become resident and count against the program's limit. */
    RAW_SYSCALL(SYS_munlock, start, GUARD_BYTES + size);
    if (RAW_SYSCALL(SYS_mprotect, start + GUARD_BYTES, size, PROT_READ | PROT_WRITE) < 0) {
        RAW_SYSCALL(SYS_munmap, start, GUARD_BYTES + size);
        return NULL;
    }
    return raw_pointer(start + GUARD_BYTES);
}

void *memory_take_guarded(struct memory_row *row, size_t size, size_t refill_count)
{
    size_t stride = (size + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES + GUARD_BYTES;
    if (row->count > 0) {
        RAW_SYSCALL(SYS_madvise, row->next - GUARD_BYTES, GUARD_BYTES, ADVICE_GUARD);
    } else {
        size_t row_size = (refill_count - 1) * stride + size;
        row->next = memory_map_guarded(row_size);
        if (!row->next)
            return NULL;
        row->count = refill_count;
        if (refill_count > 1)
            RAW_SYSCALL(SYS_madvise, row->next, row_size, MADV_NOHUGEPAGE);
    }
    char *block = row->next;
    row->next += stride;
    row->count--;
    return block;
}

bool memory_guarded_holds(const void *start, size_t size, const void *address)
{
    return (uintptr_t)address - ((uintptr_t)start - GUARD_BYTES) < GUARD_BYTES + size;
}
