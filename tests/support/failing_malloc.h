/* Makes one allocation of a test program fail. Include it in one file of the program. */
#pragma once

#include <stddef.h>

/* Counts down with each allocation. The one that brings it to 0 fails. */
static size_t failing_malloc_countdown;

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* AddressSanitizer brings an allocator of its own. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { FAILING_MALLOC_WORKS = 0 };
#else
enum { FAILING_MALLOC_WORKS = 1 };

void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static int failing_malloc_is_due(void)
{
    return failing_malloc_countdown > 0 && --failing_malloc_countdown == 0;
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    return failing_malloc_is_due() ? NULL : __libc_calloc(count, size);
}

__attribute__((visibility("default"))) void *realloc(void *block, size_t size)
{
    return failing_malloc_is_due() ? NULL : __libc_realloc(block, size);
}

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return failing_malloc_is_due() ? NULL : __libc_realloc(NULL, size);
}
#endif
