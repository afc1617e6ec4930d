#include "preload/delivery.h"

#include "preload/actions.h"
#include "preload/altstack.h"
#include "preload/masks.h"
#include "preload/resize.h"

#include <errno.h>
#include <linux/futex.h>

typedef void full_handler(int signal, siginfo_t *info, void *context);

THREAD_LOCAL volatile struct delivery_counts delivery_counts;

/* The calls that SA_RESTART decides about. Others that the kernel repeats must never fail. */
static bool is_interruptible(struct machine_call call)
{
    static const long numbers[] = {
        SYS_read,    SYS_readv,    SYS_write,    SYS_writev,  SYS_ioctl,        SYS_openat,
        SYS_wait4,   SYS_waitid,   SYS_accept,   SYS_accept4, SYS_connect,      SYS_recvfrom,
        SYS_recvmsg, SYS_recvmmsg, SYS_sendto,   SYS_sendmsg, SYS_sendmmsg,     SYS_flock,
        SYS_fcntl,   SYS_splice,   SYS_sendfile, SYS_tee,     SYS_mq_timedsend, SYS_mq_timedreceive,
    };
    long operation = call.second_argument & FUTEX_CMD_MASK;
    if (call.number == SYS_futex)
        return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (call.number == numbers[i])
            return true;
    return false;
}

/* The first handler to run decides whether an interrupted call is repeated, and ours says yes. If a
 * signal of the program's is next in line, the decision should have been that one's. */
static void leave_restart_to_next_signal(ucontext_t *context)
{
    struct machine_call call;
    if (LIKELY(!machine_restarting_call(context, &call)) || !is_interruptible(call))
        return;
    uint64_t next = mask_pending() & ~mask_from_set(&context->uc_sigmask) & ~MASK_GUEST;
    int saved_errno = errno;
    if (next && actions_interrupts_calls(__builtin_ctzll(next) + 1))
        machine_interrupt_call(context);
    errno = saved_errno;
}

static void pass_on_resize(const siginfo_t *info, const ucontext_t *context)
{
    struct action action = actions_get(GUEST_SIGNAL);
    bool blocked = mask_from_set(&context->uc_sigmask) & MASK_CARRIER;
    if (blocked || is_function(action.handler))
        resize_load_carrier(info, blocked);
}

void delivery_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    delivery_counts.to_us++;
    if (!lark_private_take_signal(info, context))
        pass_on_resize(info, context);
    leave_restart_to_next_signal(context);
}

/* Runs in place of a handler where the program has SIG_DFL or SIG_IGN. */
static void act_without_handler(int signal)
{
    delivery_counts.to_us++;
    if (signal == CARRIER_SIGNAL && actions_get(signal).handler == SIG_DFL) {
        const uint64_t default_action[4] = {0};
        RAW_SYSCALL(SYS_rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
        RAW_SYSCALL(SYS_kill, RAW_SYSCALL(SYS_getpid), signal);
    }
}

/* The function to call for a signal, which counts as delivered from here on. */
static full_handler *commit_to(int signal, const struct action *action)
{
    if (!is_function(action->handler))
        return (full_handler *)(void *)act_without_handler;
    delivery_counts.to_program++;
    if (action->flags & SA_RESETHAND && signal_is_shared(signal))
        actions_reset_shared(signal);
    return (full_handler *)(void *)action->handler;
}

/* Does for an SA_ONSTACK handler what the kernel was kept from doing. */
static void run_onstack_handler(int signal, siginfo_t *info, ucontext_t *context)
{
    struct action action = actions_get(signal);
    full_handler *handler = commit_to(signal, &action);
    uint64_t mask = action.mask | (action.flags & SA_NODEFER ? 0 : MASK_OF(signal));
    stack_t kernels = altstack_enter_handler(context);
    mask_change(SIG_SETMASK, mask_from_set(&context->uc_sigmask) | mask_for_kernel(mask));
    handler(signal, info, context);
    altstack_leave_handler(context, kernels);
}

/* Go asks the kernel directly for the alternate stack, adopts ours, and dies if it is run on any
 * other. Its one handler, which also preempts with SIGURG, always has these flags and this mask. */
static bool belongs_to_go(const struct action *action)
{
    const int flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    return (action->flags & flags) == flags && action->mask & MASK_CARRIER &&
           action->handler == actions_get(SIGURG).handler;
}

void *delivery_route(struct handler_entry *entry)
{
    if (entry->signal == CARRIER_SIGNAL && resize_unwrap(entry->info))
        entry->signal = GUEST_SIGNAL;
    struct action action = actions_get((int)entry->signal);
    if (!(action.flags & SA_ONSTACK) || !machine_entered_by_kernel(entry))
        return commit_to((int)entry->signal, &action);
    if (!belongs_to_go(&action))
        altstack_move_frame(entry);
    return run_onstack_handler;
}
