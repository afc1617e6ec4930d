/* Steps through the scenes that are named, and at every instruction compares the unwinder's walk
 * with a shadow stack. That starts as libgcc's walk, and then follows each call and return.
 * Prints "SCENE STEPS WRONG CUT" for each: a cut walk is one that is right but ends as failed. */
#include "trap.h"
#include "work.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unwind.h>

enum { MAX_DEPTH = 64, STACK_BYTES = 1 << 17, MAX_COMPLAINTS = 8 };

struct shadow_frame {
    uint64_t pc; /* where it goes on */
    uint64_t sp;
    bool is_exact; /* no call led here, so the frame is reported as `pc` itself */
};

static struct shadow_frame shadow[MAX_DEPTH]; /* outermost first */
static uint32_t depth;
static struct unwind_registers previous;
static struct unwind_target target;
static volatile enum { IDLE, STARTING, STEPPING } state;
static pid_t stepped_process;
static bool in_coroutine;
static bool follows_child;

/* Shared with the children. */
static struct {
    unsigned long steps, wrong, cut;
} * tally;

static _Unwind_Reason_Code add_libgcc_frame(struct _Unwind_Context *context, void *found_trap)
{
    int is_exact;
    uint64_t pc = _Unwind_GetIPInfo(context, &is_exact);
    if (*(bool *)found_trap && pc != 0) {
        shadow[0].is_exact |= is_exact; /* then the frame before was a signal trampoline */
        memmove(shadow + 1, shadow, depth++ * sizeof *shadow);
        shadow[0] = (struct shadow_frame){.pc = pc, .is_exact = is_exact};
    }
    *(bool *)found_trap |= is_exact;
    return depth < MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void start_shadow(void)
{
    bool found_trap = false;
    depth = 0;
    _Unwind_Backtrace(add_libgcc_frame, &found_trap);
    shadow[0].is_exact |= in_coroutine;
}

static void follow_instruction(const struct unwind_registers *now)
{
    uint64_t return_address = trap_call_made(&previous, now);
    if (return_address)
        shadow[depth++] = (struct shadow_frame){return_address, previous.values[UNWIND_SP], false};
    else if (depth && now->pc == shadow[depth - 1].pc &&
             now->values[UNWIND_SP] >= shadow[depth - 1].sp)
        depth--;
}

static uint64_t expected_frame(uint32_t index)
{
    return index == 0 ? previous.pc : shadow[depth - index].pc - !shadow[depth - index].is_exact;
}

static void print_address(uint64_t address)
{
    const struct unwind_module *module = own_find_module(NULL, address);
    fprintf(stderr, " %lx", module ? address + module->frame_offset : address);
}

static void complain(enum unwind_end end, const struct unwind_trace *trace)
{
    fprintf(stderr, "walk (end %d):", end);
    for (uint32_t i = 0; i < trace->count; i++)
        print_address(own_address(trace->frames[i]));
    fprintf(stderr, "\ntruth:       ");
    for (uint32_t i = 0; i <= depth; i++)
        print_address(expected_frame(i));
    fprintf(stderr, "\n");
}

static void check_walk(struct unwind_registers registers)
{
    uint64_t frames[MAX_DEPTH];
    uint64_t positions[MAX_DEPTH];
    struct unwind_trace trace = {frames, tally->steps % 2 ? positions : NULL, MAX_DEPTH, 0};
    enum unwind_end end = unwind_walk(&target, &registers, &trace);

    bool right = end == UNWIND_ROOT ? trace.count == depth + 1 : trace.count <= depth + 1;
    for (uint32_t i = 0; right && i < trace.count; i++)
        right = own_address(frames[i]) == expected_frame(i);
    tally->steps++;
    tally->wrong += !right;
    tally->cut += right && end != UNWIND_ROOT;
    if (right ? end != UNWIND_ROOT && tally->cut <= MAX_COMPLAINTS : tally->wrong <= MAX_COMPLAINTS)
        complain(end, &trace);
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    struct unwind_registers now;
    trap_disarm(context);
    unwind_registers_from_context(&now, context);
    pid_t process = (pid_t)syscall(SYS_getpid);
    if (state == IDLE || (process != stepped_process && !follows_child))
        return;

    if (state == STARTING)
        start_shadow();
    else if (process != stepped_process)
        depth = 0;
    else
        follow_instruction(&now);
    state = STEPPING;
    stepped_process = process;
    previous = now;
    check_walk(now);
    trap_arm(context);
}

__attribute__((noinline)) static void start_stepping(void)
{
    state = STARTING;
    trap_now();
}

static void step_through(void (*work)(void))
{
    start_stepping();
    work();
    state = IDLE;
}

static void calls(void)
{
    step_through(work_calls);
}

static void frames(void)
{
    step_through(work_frames);
}

static void library(void)
{
    step_through(work_library);
}

/* Stepping goes on into the trampoline, and ends with the return from the signal. */
static void on_inner_signal(int number)
{
    (void)number;
    start_stepping();
    work_calls();
}

static void on_outer_signal(int number)
{
    (void)number;
    raise(SIGUSR2);
    state = IDLE;
}

static void take_signals(void *stack)
{
    stack_t alternate = {
        .ss_sp = stack, .ss_size = STACK_BYTES, .ss_flags = stack ? 0 : SS_DISABLE};
    sigaltstack(&alternate, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_outer_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_inner_signal, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static _Alignas(16) char low_stack[STACK_BYTES];

/* On the same stack, on one below it, and on one above. */
static void signals(void)
{
    char high_stack[STACK_BYTES];
    take_signals(NULL);
    take_signals(low_stack);
    take_signals(high_stack);
}

static void coroutine(void)
{
    ucontext_t outside;
    ucontext_t inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = low_stack, .ss_size = sizeof low_stack};
    inside.uc_link = &outside;
    makecontext(&inside, calls, 0);
    in_coroutine = true;
    swapcontext(&outside, &inside);
    in_coroutine = false;
}

static int run_child(void *unused)
{
    (void)unused;
    work_calls();
    return 0;
}

static void reap(pid_t child)
{
    int status = -1;
    state = IDLE;
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
}

static void clones(void)
{
    follows_child = true;
    start_stepping();
    reap(clone(run_child, low_stack + sizeof low_stack, SIGCHLD, NULL));
    follows_child = false;

    start_stepping();
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(0);
    reap(child);
}

/* A function with a frame pointer that calls its argument, as a JIT compiler would make it. */
static void generated(void)
{
#if defined(__x86_64__)
    /* push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; mov %rbp, %rsp; pop %rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x20,
                                   0xff, 0xd7, 0x48, 0x89, 0xec, 0x5d, 0xc3};
#else
    /* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
    static const uint32_t code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#endif
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    start_stepping();
    ((void (*)(void (*)(void)))page)(work_calls);
    state = IDLE;
}

/* What the linker and the C runtime add to a program, mostly without CFI. */
extern void _init(void);                         /* NOLINT(bugprone-reserved-identifier) */
extern void _fini(void);                         /* NOLINT(bugprone-reserved-identifier) */
extern void (*const __init_array_start[])(void); /* NOLINT(bugprone-reserved-identifier) */
extern void (*const __fini_array_start[])(void); /* NOLINT(bugprone-reserved-identifier) */

static void stubs(void)
{
    step_through(_init);
    step_through(__init_array_start[0]);
    step_through(__fini_array_start[0]);
    step_through(_fini);
}

static void run_scene(const char *name, void (*scene)(void))
{
    memset(tally, 0, sizeof *tally);
    scene();
    printf("%s %lu %lu %lu\n", name, tally->steps, tally->wrong, tally->cut);
    fflush(stdout);
}

/* The dynamic linker calls this from its entry code, as it does a library's constructors. */
static void before_main(void)
{
    target = own_target();
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    stepped_process = getpid();
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    run_scene("constructor", calls);
}
__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = before_main;

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"calls", calls},         {"frames", frames},       {"library", library},
                  {"signals", signals},     {"coroutine", coroutine}, {"clones", clones},
                  {"generated", generated}, {"stubs", stubs}};
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < COUNT_OF(scenes); j++)
            if (strcmp(argv[i], scenes[j].name) == 0)
                run_scene(scenes[j].name, scenes[j].run);
    return 0;
}
