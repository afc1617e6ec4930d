/* Children install seccomp filters that kill or trap system calls which they themselves never make,
 * then compute, start a thread, take a resize, fork and exec. */
#include "stress/hazard.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const struct rule {
    unsigned call, verdict;
} rules[] = {
    {SYS_timer_create, SECCOMP_RET_KILL_PROCESS},
    {SYS_timer_delete, SECCOMP_RET_TRAP},
    {SYS_memfd_create, SECCOMP_RET_KILL_PROCESS},
    {SYS_socket, SECCOMP_RET_TRAP},
    {SYS_prctl, SECCOMP_RET_KILL_PROCESS},
    {SYS_rt_tgsigqueueinfo, SECCOMP_RET_KILL_PROCESS},
    {SYS_sigaltstack, SECCOMP_RET_KILL_PROCESS},
    {SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS},
    {SYS_rt_tgsigqueueinfo, SECCOMP_RET_ERRNO | EPERM},
    {SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS},
    {SYS_timer_create, SECCOMP_RET_ERRNO | EPERM},
    {SYS_socket, SECCOMP_RET_ERRNO | EPERM},
};

static const struct rule *rule;

static void *compute(void *unused)
{
    burn_cpu(0.006);
    return unused;
}

static void work(void)
{
    join_thread(start_thread(compute, NULL));
    compute(NULL);
}

static void run_under_filter(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, rule->verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    signal(SIGWINCH, count_resize);
    change_mask(SIG_BLOCK, set_of(SIGWINCH));
    raise(SIGWINCH);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if ((rule - rules) % 2)
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
    else
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);

    work();
    CHECK(resizes == 0);
    change_mask(SIG_UNBLOCK, set_of(SIGWINCH));
    raise(SIGWINCH);
    CHECK(resizes == 2 && status_in_child(work) == 0);
    CHECK(system("exit 0") == 0); // NOLINT(cert-env33-c)
    execl("/bin/true", "true", NULL);
    fail("exec: %m");
}

/* A process that is under a filter already cannot enter the strict mode. */
static void run_in_strict_mode(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0 || errno == EINVAL);
    spin(30000000);
    syscall(SYS_exit, 0);
}

int main(void)
{
    burn_cpu(10 * A_FEW_TICKS);
    for (rule = rules; rule < rules + sizeof rules / sizeof *rules; rule++) {
        int status = status_in_child(run_under_filter);
        if (status)
            fail("status %#x under a filter of call %u", status, rule->call);
    }
    CHECK(status_in_child(run_in_strict_mode) == 0);
    puts("ok");
}
