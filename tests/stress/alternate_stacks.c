/* Runs SA_ONSTACK handlers with no alternate stack, with one, with one that disarms itself and
 * after freeing one, and catches a stack overflow. Each handler must run where the kernel would put
 * it, and the interrupted code must get its registers back. */
#ifndef _FORTIFY_SOURCE
#define _FORTIFY_SOURCE 2 /* its longjmp asks the kernel about the alternate stack */
#endif
#include "stress/hazard.h"

#include <setjmp.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#define AUTODISARM ((int)(1U << 31))

enum { STACK_BYTES = 65536, DEEP_BYTES = 1 << 20 };

static stack_t own;
static sigjmp_buf landing;
static volatile struct {
    uintptr_t frame, nested_frame;
    int flags, change_errno;
    void *context_stack;
} seen;

static int current_flags(void)
{
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0);
    return stack.ss_flags;
}

static bool on_own(uintptr_t address)
{
    return address - (uintptr_t)own.ss_sp < own.ss_size;
}

static void note_nested(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    seen.nested_frame = (uintptr_t)__builtin_frame_address(0);
}

static void note(int signal, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == signal && is_blocked(signal) && !is_blocked(SIGUSR2));
    seen.frame = (uintptr_t)__builtin_frame_address(0);
    seen.flags = current_flags();
    seen.context_stack = ((ucontext_t *)context)->uc_stack.ss_sp;
    seen.change_errno = sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) < 0 ? errno : 0;
    burn_cpu(A_FEW_TICKS);
    raise(SIGUSR2);
    CHECK(seen.frame - seen.nested_frame < STACK_BYTES);
}

static void use_much_stack(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    volatile char buffer[DEEP_BYTES];
    for (size_t i = 0; i < sizeof buffer; i += 1024)
        buffer[i] = 1;
}

static void without_stack(int signal)
{
    CHECK(current_flags() == SS_DISABLE);
    handle(signal, use_much_stack, SA_ONSTACK, full_set());
    raise(signal);
    handle(signal, note, SA_ONSTACK, set_of(0));
    raise(signal);
    CHECK((uintptr_t)__builtin_frame_address(0) - seen.frame < STACK_BYTES);
    CHECK(seen.flags == SS_DISABLE && seen.change_errno == 0);
}

static void with_stack(int signal, int flags)
{
    own.ss_flags = flags;
    CHECK(sigaltstack(&own, NULL) == 0);
    raise(signal);
    CHECK(on_own(seen.frame) && seen.context_stack == own.ss_sp && current_flags() == flags);
    CHECK(seen.flags == (flags ? SS_DISABLE : SS_ONSTACK) &&
          seen.change_errno == (flags ? 0 : EPERM));
}

static void clobber_registers(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    CHECK(on_own((uintptr_t)__builtin_frame_address(0)));
    volatile double noise = 1.5;
    noise = noise * noise + 3;
}

static void keep_registers(void)
{
    handle(SIGALRM, clobber_registers, SA_ONSTACK, set_of(0));
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    static volatile long count = 50000000;
    double sum = 0;
    for (long i = count; i > 0; i--)
        sum += 0.5;
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0 && sum == (double)count / 2);
}

static void escape(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    burn_cpu(A_FEW_TICKS);
    siglongjmp(landing, 1);
}

static int recurse(const volatile int *depth)
{
    volatile int next = *depth + 1;
    return next > 0 ? recurse(&next) + next : 0;
}

static void *overflow(void *unused)
{
    CHECK(current_flags() == SS_DISABLE && sigaltstack(&own, NULL) == 0);
    handle(SIGSEGV, escape, SA_ONSTACK, set_of(0));
    if (!sigsetjmp(landing, true))
        fail("the stack has no end: %d", recurse(&(int){0}));
    /* A stack that no handler will use again may be freed with no word to the kernel. */
    munmap(own.ss_sp, own.ss_size);
    burn_cpu(A_FEW_TICKS);
    return unused;
}

int main(void)
{
    own.ss_size = STACK_BYTES;
    own.ss_sp = mmap(NULL, own.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(sigaltstack(&(stack_t){own.ss_sp, 0, 100}, NULL) < 0 && errno == ENOMEM);
    CHECK(sigaltstack(&(stack_t){own.ss_sp, 8, own.ss_size}, NULL) < 0 && errno == EINVAL);

    handle(SIGUSR2, note_nested, SA_ONSTACK, set_of(0));
    for (int i = 0; i < 2; i++) {
        int signal = i ? SIGWINCH : SIGUSR1;
        CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
        without_stack(signal);
        with_stack(signal, AUTODISARM);
        with_stack(signal, 0);
    }
    keep_registers();
    join_thread(start_thread(overflow, NULL));
    puts("ok");
}
