/* Switches between 32 swapcontext() coroutines that run on 4 KiB stacks from malloc(). Each must
 * keep its own count, and the heap just below each stack must stay untouched. */
#include "support/program.h"

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { COUNT = 32, STACK = 4096, MARGIN = 32768, FILL = 0x5a };
static ucontext_t scheduler, contexts[COUNT];
static unsigned char *blocks[COUNT];
static long turns[COUNT];

static void coroutine(int id)
{
    for (volatile long turn = 1;; turn++) {
        spin(2000);
        turns[id] = turn;
        swapcontext(&contexts[id], &scheduler);
    }
}

static void create(int id)
{
    blocks[id] = malloc(MARGIN + STACK);
    if (!blocks[id] || getcontext(&contexts[id]))
        fail("could not make a coroutine");
    memset(blocks[id], FILL, MARGIN);
    contexts[id].uc_stack.ss_sp = blocks[id] + MARGIN;
    contexts[id].uc_stack.ss_size = STACK;
    makecontext(&contexts[id], (void (*)(void))coroutine, 1, id);
}

static void resume(int id)
{
    long before = turns[id];
    if (swapcontext(&scheduler, &contexts[id]) || turns[id] != before + 1)
        fail("coroutine %d lost its count", id);
}

int main(void)
{
    for (int id = 0; id < COUNT; id++)
        create(id);
    for (double end = now() + 0.5; now() < end;)
        for (int id = 0; id < COUNT; id++)
            resume(id);
    for (int id = 0; id < COUNT; id++)
        for (int i = 0; i < MARGIN; i++)
            if (blocks[id][i] != FILL)
                fail("the heap was overwritten %d bytes below a coroutine's stack", MARGIN - i);
    puts("ok");
}
