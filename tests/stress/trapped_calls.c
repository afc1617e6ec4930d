/* Children have the kernel trap what they themselves do not use, as emulators and replaying
 * debuggers do: the processor's clock, and system calls from outside their own code. */
#include "stress/hazard.h"

#include <sys/prctl.h>

static void compute_with_no_clock(void)
{
    if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0)
        spin(50000000);
    _exit(0);
}

static void compute_with_no_system_calls(void)
{
    static volatile char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) < 0)
        return;
    selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    spin(50000000);
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
}

int main(void)
{
    burn_cpu(4 * A_FEW_TICKS);
    CHECK(status_in_child(compute_with_no_clock) == 0);
    CHECK(status_in_child(compute_with_no_system_calls) == 0);
    puts("ok");
}
