/* Traces a child that switches tags, isolates and profiling 100,000 times, and prints how many
 * system calls it made. Ticks are withheld meanwhile, since a sample does read a clock. */
#include "support/program.h"

#include <signal.h>
#include <stacklark.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static void switch_often(void)
{
    lark_isolate *isolate = lark_isolate_create("tenant");
    lark_tag tag = lark_tag_intern("run");
    CHECK(lark_isolate_enter(isolate, LARK_MUTATOR) == 0);
    burn_cpu(0.1);
    CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && kill(getpid(), SIGSTOP) == 0);
    for (int i = 0; i < 100000; i++) {
        lark_set_vm_tag(lark_set_vm_tag(tag));
        lark_set_user_tag(lark_set_user_tag(tag));
        CHECK(lark_thread_disable_profiling() == 0 && lark_thread_enable_profiling() == 0);
        CHECK(lark_isolate_exit() == 0 && lark_isolate_enter(isolate, LARK_MUTATOR) == 0);
    }
    __builtin_trap(); /* stops it with no system call */
}

int main(void)
{
    pid_t child = fork();
    if (child == 0)
        switch_often();
    int stops = 0;
    for (int status;;) {
        CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
        if (WSTOPSIG(status) == SIGILL || WSTOPSIG(status) == SIGTRAP)
            break;
        stops += WSTOPSIG(status) == (SIGTRAP | 0x80);
        CHECK(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD) == 0);
        CHECK(ptrace(PTRACE_SYSCALL, child, NULL, NULL) == 0);
    }
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    printf("%d\n", stops / 2); /* one on entry and one on return */
}
