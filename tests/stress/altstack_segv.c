/* Tracks writes to a guard page with its own SIGSEGV handler, which runs on its own modest
 * sigaltstack. The handler must get exactly the program's faults, on that stack, and nothing may
 * overflow that stack. */
#include "support/program.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MARGIN = 32768, FILL = 0x5a };
static unsigned char area[MARGIN + 65536];
static stack_t alternate;
static char *guard;
static size_t page;
static volatile long faults;

static void on_fault(int sig, siginfo_t *info, void *context)
{
    (void)sig, (void)context;
    volatile char scratch[2048];
    if (info->si_addr != guard)
        fail("the handler got a fault at %p that the program did not cause", info->si_addr);
    if ((uintptr_t)scratch - (uintptr_t)alternate.ss_sp >= alternate.ss_size)
        fail("the handler is not on the program's alternate stack");
    for (size_t i = 0; i < sizeof scratch; i++)
        scratch[i] = 0;
    spin(5000);
    mprotect(guard, page, PROT_READ | PROT_WRITE);
    faults++;
}

int main(void)
{
    page = sysconf(_SC_PAGESIZE);
    size_t needed = getauxval(AT_MINSIGSTKSZ) + 4096;
    memset(area, FILL, MARGIN);
    alternate = (stack_t){.ss_sp = area + MARGIN, .ss_size = needed > 8192 ? needed : 8192};
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    guard = mmap(NULL, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (guard == MAP_FAILED || sigaltstack(&alternate, NULL) || sigaction(SIGSEGV, &action, NULL))
        fail("setting up: %m");

    long writes = 0;
    for (double end = now() + 0.5; now() < end;) {
        mprotect(guard, page, PROT_NONE);
        *(volatile char *)guard = 1;
        if (faults != ++writes)
            fail("%ld faults for %ld writes", faults, writes);
        spin(5000);
    }

    stack_t current;
    if (sigaltstack(NULL, &current) || current.ss_sp != alternate.ss_sp)
        fail("the alternate stack was replaced");
    for (int i = 0; i < MARGIN; i++)
        if (area[i] != FILL)
            fail("the alternate stack overflowed by %d bytes", MARGIN - i);
    puts("ok");
}
