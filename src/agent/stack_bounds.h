#pragma once

#include <stddef.h>
#include <stdint.h>

/* Never wider than the stack itself; both 0 if nothing is known. */
struct stack_bounds {
    uint64_t low;
    uint64_t high;
};

/* The calling thread's stack. If `created_bytes`, the size that pthread_create was asked for, is
 * not 0, or the thread is the main one, this neither allocates nor opens a file. */
struct stack_bounds stack_bounds_of_caller(size_t created_bytes);
