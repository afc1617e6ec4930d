/* Runs hand-written x86-64 code that has no unwind tables and keeps arbitrary data in rbp and on
 * the stack. The routine must return the right sum, with its red zone intact (skipped on other
 * processors). */
#include "support/program.h"

#include <stdint.h>
#include <sys/mman.h>

#ifdef __x86_64__
/* Adds up 2 * count copies of value, half from rbp and half from the red zone. */
uint64_t add_copies(uint64_t value, uint64_t count);
__asm__(".pushsection .text\n"
        "add_copies:\n"
        "    push %rbp\n"
        "    push %rdi\n"
        "    push %rdi\n"
        "    mov %rdi, %rbp\n"
        "    mov %rdi, -128(%rsp)\n"
        "    xor %eax, %eax\n"
        "1:  add %rbp, %rax\n"
        "    add -128(%rsp), %rax\n"
        "    dec %rsi\n"
        "    jnz 1b\n"
        "    add $16, %rsp\n"
        "    pop %rbp\n"
        "    ret\n"
        ".popsection\n");
#else
static uint64_t add_copies(uint64_t value, uint64_t count)
{
    return 2 * value * count;
}
#endif

int main(void)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE))
        fail("setting up: %m");
    uintptr_t edge = (uintptr_t)pages + page;
    uintptr_t ring[2] = {(uintptr_t)ring, (uintptr_t)main};
    const uint64_t count = 500000, values[] = {
                                       0,
                                       8,
                                       UINT64_MAX,
                                       0x8badf00d12345678,
                                       edge,
                                       edge - 8,
                                       edge - 3,
                                       (uintptr_t)ring,
                                       (uintptr_t)ring + 1,
                                       (uintptr_t)ring + 0x10000,
                                       (uintptr_t)main,
                                   };

    for (double end = now() + 0.6; now() < end;)
        for (size_t i = 0; i < sizeof values / sizeof *values; i++)
            if (add_copies(values[i], count) != 2 * values[i] * count)
                fail("wrong sum for value %zu", i);
    puts("ok");
}
