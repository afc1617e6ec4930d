/* Computes inside handlers that block everything, and leaves handlers and masks behind by every
 * kind of jump. The mask must always be the one that the jump or the return brings back. */
#include "stress/hazard.h"

#include <setjmp.h>
#include <ucontext.h>

static sigjmp_buf landing;
static ucontext_t main_context, other_context;

static void compute_and_return(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    CHECK(is_blocked(SIGWINCH));
    burn_cpu(2 * A_FEW_TICKS);
}

static void block_and_return(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    change_mask(SIG_BLOCK, full_set());
}

static void compute_and_jump(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    burn_cpu(A_FEW_TICKS);
    siglongjmp(landing, 1);
}

static void leave_handler(int signal, int flags, sigset_t mask, bool restores_mask)
{
    handle(signal, compute_and_jump, flags, mask);
    if (!sigsetjmp(landing, restores_mask)) {
        raise(signal);
        fail("the handler of signal %d returned", signal);
    }
    bool stays_blocked =
        sigismember(&mask, SIGWINCH) || (signal == SIGWINCH && !(flags & SA_NODEFER));
    CHECK(is_blocked(SIGWINCH) == (stays_blocked && !restores_mask));
    burn_cpu(A_FEW_TICKS);
    change_mask(SIG_SETMASK, set_of(0));
}

static void try_handlers(int flags)
{
    handle(SIGUSR1, compute_and_return, flags, full_set());
    raise(SIGUSR1);
    handle(SIGUSR1, block_and_return, flags, set_of(0));
    raise(SIGUSR1);
    CHECK(!is_blocked(SIGWINCH));

    leave_handler(SIGUSR1, flags, full_set(), true);
    leave_handler(SIGUSR1, flags, full_set(), false);
    leave_handler(SIGSEGV, flags | SA_NODEFER, set_of(0), false);
    leave_handler(SIGWINCH, flags, set_of(0), true);
    leave_handler(SIGWINCH, flags, set_of(0), false);
}

static void coroutine(void)
{
    CHECK(is_blocked(SIGWINCH));
    burn_cpu(4 * A_FEW_TICKS);
}

static void switch_contexts(void)
{
    static char stack[65536];
    getcontext(&other_context);
    other_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    other_context.uc_link = &main_context;
    sigfillset(&other_context.uc_sigmask);
    makecontext(&other_context, coroutine, 0);
    CHECK(swapcontext(&main_context, &other_context) == 0 && !is_blocked(SIGWINCH));
}

int main(void)
{
    /* Room for one signal frame and a little more, but not for two. */
    stack_t stack = {.ss_size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 4096};
    stack.ss_sp = malloc(stack.ss_size);
    CHECK(sigaltstack(&stack, NULL) == 0);
    try_handlers(0);
    try_handlers(SA_ONSTACK);
    switch_contexts();

    change_mask(SIG_BLOCK, set_of(SIGWINCH));
    if (!sigsetjmp(landing, true)) {
        change_mask(SIG_SETMASK, set_of(0));
        siglongjmp(landing, 1);
    }
    CHECK(is_blocked(SIGWINCH));
    puts("ok");
}
