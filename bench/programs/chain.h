/* CHAIN64(name, callee) defines `name`, which calls `callee` through 64 distinct functions. Each
 * has a frame of its own size. */
#pragma once

static volatile int chain_sink;

#define CHAIN(name, callee)                            \
    __attribute__((noinline)) static void name(void)   \
    {                                                  \
        volatile int locals[1 + __COUNTER__ * 7 % 40]; \
        locals[0] = chain_sink;                        \
        callee();                                      \
        chain_sink = locals[0];                        \
    }
#define CHAIN4(name, callee) \
    CHAIN(name##a, callee) CHAIN(name##b, name##a) CHAIN(name##c, name##b) CHAIN(name, name##c)
#define CHAIN16(name, callee) \
    CHAIN4(name##e, callee) CHAIN4(name##f, name##e) CHAIN4(name##g, name##f) CHAIN4(name, name##g)
#define CHAIN64(name, callee) \
    CHAIN16(name##h, callee)  \
    CHAIN16(name##i, name##h) CHAIN16(name##j, name##i) CHAIN16(name, name##j)
