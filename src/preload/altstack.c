#include "preload/altstack.h"

#include "agent/guest.h"
#include "base/raw_syscall.h"
#include "preload/preload.h"
#include "preload/real.h"

#include <errno.h>
#include <setjmp.h>

/* From <linux/signal.h>, which cannot be included beside the C library's header. */
#define AUTODISARM ((int)(1U << 31))
#if defined(__aarch64__)
enum { SMALLEST_STACK_BYTES = 5120 };
#else
enum { SMALLEST_STACK_BYTES = 2048 };
#endif

enum { FRAME_ALIGNMENT = 64 };

/* Its size is 0 if there is none, and its flags are AUTODISARM or 0. */
static THREAD_LOCAL stack_t programs;

static uintptr_t top_of(const stack_t *stack)
{
    return (uintptr_t)stack->ss_sp + stack->ss_size;
}

static bool holds(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static bool on_programs_stack(uintptr_t sp)
{
    return !(programs.ss_flags & AUTODISARM) && holds(&programs, sp);
}

static stack_t describe_programs(void)
{
    stack_t stack = programs;
    if (stack.ss_size == 0)
        stack.ss_flags |= SS_DISABLE;
    return stack;
}

static void note_programs(const stack_t *stack)
{
    programs = stack->ss_flags & SS_DISABLE ? (stack_t){0} : *stack;
    programs.ss_flags = stack->ss_flags & AUTODISARM;
}

void altstack_take_over(void)
{
    const stack_t none = {.ss_flags = SS_DISABLE};
    stack_t before = none;
    RAW_SYSCALL(SYS_sigaltstack, &none, &before);
    note_programs(&before);
}

void altstack_give_back(void)
{
    stack_t stack = describe_programs();
    RAW_SYSCALL(SYS_sigaltstack, &stack, NULL);
}

/* Not memcpy: AddressSanitizer's would object to what earlier frames left marked there. */
static void copy_words(volatile uint64_t *to, const uint64_t *from, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes / sizeof *to; i++)
        to[i] = from[i];
}

void altstack_move_frame(struct handler_entry *entry)
{
    stack_t ours;
    uintptr_t in_use = machine_stack_in_use(entry->context);
    if (!lark_private_signal_stack(&ours) || !holds(&ours, entry->sp) || holds(&ours, in_use))
        return;

    size_t frame_bytes = top_of(&ours) - entry->sp;
    bool switches = programs.ss_size && !on_programs_stack(in_use);
    uintptr_t top = switches ? top_of(&programs) : in_use;
    uintptr_t distance = (top - top_of(&ours)) & -(uintptr_t)FRAME_ALIGNMENT;
    /* The kernel would kill a program whose stack cannot hold the frame. Ours will do instead. */
    if (holds(&programs, top - 1) && !holds(&programs, entry->sp + distance))
        return;

    copy_words((uint64_t *)(entry->sp + distance), (const uint64_t *)entry->sp, frame_bytes);
    entry->sp += distance;
    entry->frame_pointer += distance;
    entry->info = (siginfo_t *)((uintptr_t)entry->info + distance);
    entry->context = (ucontext_t *)((uintptr_t)entry->context + distance);
    machine_mend_moved_frame(entry->context, distance);
}

stack_t altstack_enter_handler(ucontext_t *context)
{
    stack_t kernels = context->uc_stack;
    context->uc_stack = describe_programs();
    if (programs.ss_flags & AUTODISARM)
        programs = (stack_t){0};
    return kernels;
}

void altstack_leave_handler(ucontext_t *context, stack_t kernels)
{
    note_programs(&context->uc_stack);
    context->uc_stack = kernels;
}

/* The errno with which the kernel would refuse the stack, or 0. */
static int check_request(const stack_t *stack, bool on_stack)
{
    int mode = stack->ss_flags & ~AUTODISARM;
    if (on_stack)
        return EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return EINVAL;
    return mode != SS_DISABLE && stack->ss_size < SMALLEST_STACK_BYTES ? ENOMEM : 0;
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    if (!preload_recording())
        return REAL(sigaltstack)(stack, old);

    bool on_stack = on_programs_stack((uintptr_t)__builtin_frame_address(0));
    stack_t before = describe_programs();
    if (stack) {
        int error = check_request(stack, on_stack);
        if (error) {
            errno = error;
            return -1;
        }
        if (!preload_in_borrowed_memory())
            note_programs(stack);
        stack_t ours;
        if (!lark_private_signal_stack(&ours))
            altstack_give_back();
    }
    before.ss_flags |= on_stack ? SS_ONSTACK : 0;
    if (old)
        *old = before;
    return 0;
}

/* A fortified longjmp aborts a jump to a lower address, unless the kernel says that it leaves the
 * alternate stack. */
EXPORTED __attribute__((noreturn)) void __longjmp_chk(sigjmp_buf target, int value)
{
    if (on_programs_stack((uintptr_t)__builtin_frame_address(0)))
        REAL(siglongjmp)(target, value);
    REAL(__longjmp_chk)(target, value);
    __builtin_unreachable();
}
