/* Functions that compilers inline, clone, split and discard. It spins in `outer`. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void innermost(unsigned long i)
{
    sink += i * i;
}

static inline __attribute__((always_inline)) void middle(unsigned long count)
{
    for (unsigned long i = 0; i < count; i++)
        innermost(i);
}

__attribute__((noinline, cold)) static void complain(void)
{
    puts("unlikely");
}

__attribute__((noinline)) static void outer(unsigned long count)
{
    middle(count);
    if (sink == 1) {
        complain();
        abort();
    }
}

void never_called(void)
{
    middle(sink);
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        outer(1000003);
    return 0;
}
