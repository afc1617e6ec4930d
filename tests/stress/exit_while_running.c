/* Children end in each way while their threads compute, and start and join other threads.
 * Each must end with its own status, having run just the handlers of that way. */
#include "stress/hazard.h"

enum way { BY_EXIT, BY_QUICK_EXIT, BY_POSIX_EXIT, BY_C_EXIT, BY_EXEC, WAYS };
enum { STATUS = 7, STATUS_FROM_HANDLER = 8 };

static enum way way;

static void *return_at_once(void *unused)
{
    return unused;
}

__attribute__((noreturn)) static void *compute(void *unused)
{
    for (;;) {
        spin(1000000);
        pthread_t thread;
        /* The kernel refuses new threads while one is in exec. */
        if (pthread_create(&thread, NULL, return_at_once, unused) == 0)
            join_thread(thread);
    }
}

static void linger(void)
{
    burn_cpu(0.01);
}

static void end_from_handler(void)
{
    _exit(STATUS_FROM_HANDLER);
}

static void *leave(void *unused)
{
    burn_cpu(A_FEW_TICKS);
    switch (way) {
    case BY_EXIT:
        exit(STATUS);
    case BY_QUICK_EXIT:
        quick_exit(STATUS);
    case BY_POSIX_EXIT:
        _exit(STATUS);
    case BY_C_EXIT:
        _Exit(STATUS);
    default:
        execl("/bin/sh", "sh", "-c", "exit 7", NULL);
        return unused;
    }
}

static void child(void)
{
    CHECK(atexit(linger) == 0 && at_quick_exit(end_from_handler) == 0);
    start_thread(compute, NULL);
    start_thread(leave, NULL);
    compute(NULL);
}

int main(void)
{
    for (int round = 0; round < 2 * WAYS; round++) {
        way = round % WAYS;
        int expected = way == BY_QUICK_EXIT ? STATUS_FROM_HANDLER : STATUS;
        CHECK(status_in_child(child) == W_EXITCODE(expected, 0));
    }
    puts("ok");
}
