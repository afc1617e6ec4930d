/* Enters new namespaces, which the kernel allows only to a process with one thread, and forks and
 * execs inside them. Where namespaces are forbidden altogether it only computes. */
#include "stress/hazard.h"

#include <fcntl.h>
#include <sched.h>

static void compute(void)
{
    burn_cpu(4 * A_FEW_TICKS);
}

static void be_first_process(void)
{
    CHECK(getpid() == 1);
    compute();
    execl("/proc/self/exe", "namespaces", "inside", NULL);
    fail("exec: %m");
}

static void enter_namespaces(void)
{
    compute();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID) < 0) {
        CHECK(errno != EINVAL);
        return;
    }
    int mounts = open("/proc/self/ns/mnt", O_RDONLY);
    CHECK(setns(mounts, CLONE_NEWNS) == 0 || errno != EINVAL);
    CHECK(status_in_child(be_first_process) == 0);
}

int main(int argc, char **argv)
{
    (void)argv;
    CHECK(unshare(CLONE_THREAD | CLONE_SIGHAND | CLONE_VM) == 0 || errno != EINVAL);
    compute();
    if (argc > 1)
        return 0;
    CHECK(status_in_child(enter_namespaces) == 0);
    puts("ok");
}
