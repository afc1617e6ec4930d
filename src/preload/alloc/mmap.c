/* Anonymous memory that the program maps for itself counts from when it is first accessible until
 * it is unmapped or mapped over. */
#include "preload/alloc/allocator.h"
#include "preload/preload.h"
#include "preload/real.h"

#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static size_t whole_pages(size_t size)
{
    size_t page_bytes = getauxval(AT_PAGESZ);
    return (size + page_bytes - 1) & -page_bytes;
}

static bool is_watched(const struct caller *caller)
{
    return preload_recording() && allocator_serves_program(caller->pc);
}

/* The kernel refuses any other range. */
static bool is_sound(const void *start, size_t size)
{
    enum { MAX_ADDRESS_BITS = 47 };
    return whole_pages((uintptr_t)start) == (uintptr_t)start && size && !(size >> MAX_ADDRESS_BITS);
}

EXPORTED void *mmap(void *place, size_t size, int protection, int flags, int fd, off_t offset)
{
    struct caller caller = CALLER();
    void *start = REAL(mmap)(place, size, protection, flags, fd, offset);
    if (start == MAP_FAILED || !is_watched(&caller))
        return start;
    if (flags & MAP_FIXED)
        lark_private_unmapped((uintptr_t)start, whole_pages(size), UINT64_MAX);
    if (flags & MAP_ANONYMOUS)
        lark_private_mapped((uintptr_t)start, whole_pages(size),
                            protection == PROT_NONE ? MAPPING_RESERVED : MAPPING_IN_USE, &caller);
    return start;
}
ALIAS(mmap64, mmap);

EXPORTED int munmap(void *start, size_t size)
{
    struct caller caller = CALLER();
    if (is_watched(&caller) && is_sound(start, size))
        lark_private_unmapped((uintptr_t)start, whole_pages(size), UINT64_MAX);
    return REAL(munmap)(start, size);
}

EXPORTED int mprotect(void *start, size_t size, int protection)
{
    struct caller caller = CALLER();
    int result = REAL(mprotect)(start, size, protection);
    if (result == 0 && protection != PROT_NONE && is_watched(&caller))
        lark_private_opened((uintptr_t)start, whole_pages(size), &caller);
    return result;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    struct caller caller = CALLER();
    va_list list;
    va_start(list, flags);
    void *place = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(list, void *) : NULL;
    va_end(list);
    if (!is_watched(&caller) || !is_sound(old, old_size))
        return REAL(mremap)(old, old_size, size, flags, place);

    /* It may fail, so the old range is cut afterwards, when another thread may have mapped it. */
    uint64_t last;
    enum mapping_kind kind = lark_private_mapping_at((uintptr_t)old, &last);
    void *start = REAL(mremap)(old, old_size, size, flags, place);
    if (start == MAP_FAILED)
        return start;
    lark_private_unmapped((uintptr_t)old, whole_pages(old_size), last);
    if (flags & MREMAP_FIXED)
        lark_private_unmapped((uintptr_t)start, whole_pages(size), UINT64_MAX);
    lark_private_mapped((uintptr_t)start, whole_pages(size), kind, &caller);
    return start;
}
