/* Makes children in the ways that skip the C library's fork handlers, and by daemon(). Each child
 * must be able to handle signals, start a program and end normally. */
#include "stress/hazard.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static int child_work(void *ends_by_exec)
{
    signal(SIGWINCH, count_resize);
    change_mask(SIG_BLOCK, set_of(SIGWINCH));
    kill(getpid(), SIGWINCH);
    burn_cpu(A_FEW_TICKS);
    CHECK(resizes == 0);
    change_mask(SIG_UNBLOCK, set_of(SIGWINCH));
    CHECK(resizes == 1);
    if (ends_by_exec)
        execl("/bin/true", "true", NULL);
    exit(0);
}

static int compute_in_shared_memory(void *unused)
{
    spin(5000000);
    return unused != NULL;
}

static void expect_success(pid_t child, void *ends_by_exec)
{
    if (child == 0)
        child_work(ends_by_exec);
    burn_cpu(4 * A_FEW_TICKS);
    CHECK(status_of(child) == 0);
}

static void become_daemon(void)
{
    CHECK(daemon(true, true) == 0);
    child_work(NULL);
}

int main(void)
{
    static char stack[1 << 20] __attribute__((aligned(16)));
    char *top = stack + sizeof stack;
    for (int i = 0; i < 2; i++) {
        void *ends_by_exec = i ? "yes" : NULL;
        expect_success(_Fork(), ends_by_exec);
        expect_success((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), ends_by_exec);
        expect_success(clone(child_work, top, SIGCHLD, ends_by_exec), NULL);
    }
    expect_success(clone(compute_in_shared_memory, top, CLONE_VM | SIGCHLD, NULL), NULL);

    int status;
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && status_in_child(become_daemon) == 0);
    CHECK(wait(&status) > 0 && status == 0);
    puts("ok");
}
