/* Waits whose stacks are hard to walk from outside. */
#include "support/self.h"
#include "support/stopwatch.h"

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { WAIT_MS = 200, FRAME_BYTES = 2048 };

/* Keeps a buffer in the frame, unwritten, and the call before it from being a tail call. */
#define KEEP(buffer) __asm__ volatile("" : : "r"(buffer) : "memory")

typedef void waiter(int ms);
static volatile int wait_ms = WAIT_MS;
static volatile size_t frame_bytes = FRAME_BYTES;

static int sockets[2];

/* We do not wrap recv(), and it saves no frame pointer, so a walk leaves it with none. */
__attribute__((always_inline)) static inline void receive_nothing(int ms)
{
    static struct timeval timeout;
    timeout.tv_usec = ms ? ms * 1000 : 1;
    if (!sockets[1])
        OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    OK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    CHECK(recv(sockets[0], &timeout, 1, ms ? 0 : MSG_DONTWAIT) < 0);
}

NAMED static void fixed_frame(int ms)
{
    char buffer[FRAME_BYTES];
    receive_nothing(ms);
    KEEP(buffer);
}

NAMED static void varying_frame(int ms)
{
    char *buffer = alloca(frame_bytes);
    receive_nothing(ms);
    KEEP(buffer);
}

/* Leaves a whole chain of calls to the waiter where its buffer will be. */
NAMED static void decoy(waiter *wait, int depth) /* NOLINT(misc-no-recursion) */
{
    char buffer[64];
    if (depth > 0)
        decoy(wait, depth - 1);
    else if (wait == fixed_frame)
        fixed_frame(wait_ms - WAIT_MS);
    else
        varying_frame(wait_ms - WAIT_MS);
    KEEP(buffer);
}

NAMED static void wipe(void)
{
    char buffer[4 * FRAME_BYTES];
    explicit_bzero(buffer, sizeof buffer);
}

TIMED(over_stale_fixed, decoy(fixed_frame, 5); fixed_frame(wait_ms))
TIMED(over_stale_varying, decoy(varying_frame, 5); varying_frame(wait_ms))
TIMED(over_clean_varying, wipe(); varying_frame(wait_ms))

/* Holds what would pass for the record of a call, if data could be code. */
TIMED(over_data_pointer, {
    static unsigned char call_rax[] = {0xff, 0xd0, 0x90};
    const void *record[2];
    record[0] = __builtin_frame_address(0);
    record[1] = call_rax + 2;
    KEEP(record);
    wipe();
    varying_frame(wait_ms);
    KEEP(record);
})

static void stale(void)
{
    over_stale_fixed();
    over_stale_varying();
    over_clean_varying();
}

/* The return address is in a register. */
TIMED(in_vfork, {
    if (vfork() == 0) { /* NOLINT(*vfork*) */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = WAIT_MS * MS}, NULL); /* NOLINT */
        _exit(0);
    }
})

static void *open_late(void *path)
{
    usleep(WAIT_MS * 1000);
    return open(path, O_WRONLY) < 0 ? path : NULL;
}

/* The C library has no unwind table for the place where this waits. */
TIMED(in_spawn, {
    posix_spawn_file_actions_t actions;
    OK(mkfifo("fifo", 0600));
    OK(posix_spawn_file_actions_init(&actions));
    OK(posix_spawn_file_actions_addopen(&actions, 0, "fifo", O_RDONLY, 0));
    spawn(open_late, "fifo");
    OK(posix_spawnp(NULL, "true", &actions, NULL, (char *[]){"true", NULL}, environ));
})

static void wait_for_signal(int signal)
{
    fixed_frame(wait_ms + signal - SIGUSR1);
}

TIMED(in_handler, {
    static char stack[1 << 16];
    OK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    OK(sigaction(SIGUSR1,
                 &(struct sigaction){.sa_handler = wait_for_signal, .sa_flags = SA_ONSTACK}, NULL));
    OK(raise(SIGUSR1));
})

TIMED(in_coroutine, fixed_frame(wait_ms))

static void run_coroutine(void)
{
    static char stack[1 << 16];
    static ucontext_t caller, coroutine;
    OK(getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    OK(swapcontext(&caller, &coroutine));
}

NAMED static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth > 0)
        descend(depth - 1);
    else
        fixed_frame(wait_ms);
    KEEP(depth);
}

TIMED(in_recursion, descend(699))

TIMED(in_stop, {
    pid_t parent = getpid();
    pid_t child = fork();
    while (child == 0 && usleep(WAIT_MS * 1000) == 0)
        if (kill(parent, SIGCONT) < 0)
            _exit(0);
    OK(raise(SIGSTOP));
    OK(kill(child, SIGKILL));
})

static void odd_places(void)
{
    in_vfork();
    in_spawn();
    in_handler();
    run_coroutine();
    in_recursion();
    in_stop();
}

SCENES(SCENE(stale), SCENE(over_data_pointer), SCENE(odd_places))
