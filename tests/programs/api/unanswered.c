/* Refuses a safe point for a while, then promises one at every sample and dies before it comes. */
#include "support/program.h"

#include <signal.h>
#include <stacklark.h>

static volatile int answer = -1;

static int request(void *stack, const struct lark_registers *registers)
{
    CHECK((uintptr_t)stack - registers->sp < 65536 && registers->ucontext);
    return answer;
}

int main(void)
{
    struct lark_hooks hooks = {.size = sizeof hooks, .data = &hooks, .request_safe_point = request};
    struct lark_frame frame = {.function = lark_function_intern("too late", NULL, 0)};
    CHECK(lark_thread_set_hooks(&hooks) == 0);
    burn_cpu(0.15);
    CHECK(lark_complete_samples(&frame, 1) == 0);
    answer = 1;
    burn_cpu(0.15);
    raise(SIGKILL);
}
