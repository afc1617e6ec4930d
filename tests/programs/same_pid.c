/* same_pid N: starts N children with clone3, one after another and all with the same pid. */
#include "support/program.h"

#include <linux/sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

__attribute__((noinline)) static void child_work(void)
{
    burn_cpu(0.05);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pid_t pid = 1000;
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    for (int left = atoi(argv[1]); left > 0; left--) {
        long child = syscall(SYS_clone3, &arguments, sizeof arguments);
        if (child == 0) {
            child_work();
            _exit(0);
        }
        CHECK(child == pid && waitpid(pid, NULL, 0) == pid);
    }
    return 0;
}
