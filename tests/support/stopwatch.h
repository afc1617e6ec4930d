/* Functions that time themselves, so that a test knows their true wall time. */
#pragma once

#include "support/program.h"

/* Defines `void NAME(void)`, whose name and total nanoseconds are printed at exit. */
#define TIMED(name, ...)                                       \
    static _Atomic long name##_ns;                             \
    __attribute__((destructor)) static void print_##name(void) \
    {                                                          \
        if (name##_ns)                                         \
            printf(#name " %ld\n", name##_ns);                 \
    }                                                          \
    __attribute__((noinline)) static void name(void)           \
    {                                                          \
        double stopwatch_start = now();                        \
        __VA_ARGS__;                                           \
        name##_ns += (long)((now() - stopwatch_start) * 1e9);  \
    }
