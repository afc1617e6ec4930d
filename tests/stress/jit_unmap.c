/* Three threads write x86-64 code at either edge of an anonymous mapping, run it and unmap it, over
 * and over. Every generated function must return the right value (skipped on other processors). */
#include "stress/hazard.h"

#include <stdint.h>
#include <sys/mman.h>

static const unsigned char routine[] = {
    0x55,                      // push rbp
    0x48, 0x89, 0xfd,          // mov rbp, rdi
    0x31, 0xc0,                // xor eax, eax
    0x48, 0x05, 0,    0, 0, 0, // again: add rax, STEP
    0x48, 0xff, 0xcd,          // dec rbp
    0x75, 0xf5,                // jnz again
    0x5d,                      // pop rbp
    0xc3,                      // ret
};
enum { STEP_OFFSET = 8, COUNT = 200000 };

static void *worker(void *unused)
{
    size_t page = sysconf(_SC_PAGESIZE);
    int32_t step = 1;
    for (double end = now() + 0.6; now() < end; step++) {
        char *area = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (area == MAP_FAILED || mprotect(area + page, page, PROT_READ | PROT_WRITE))
            fail("mapping: %m");
        char *code = step % 2 ? area + page : area + 2 * page - sizeof routine;
        memcpy(code, routine, sizeof routine);
        memcpy(code + STEP_OFFSET, &step, sizeof step);
        if (mprotect(area + page, page, PROT_READ | PROT_EXEC))
            fail("mprotect: %m");
#ifdef __x86_64__
        if (((long (*)(long))code)(COUNT) != (long)step * COUNT)
            fail("generated code gave the wrong value");
#endif
        munmap(area, 3 * page);
    }
    return unused;
}

int main(void)
{
    run_threads(3, worker, NULL);
    puts("ok");
}
