/* Promises a safe point at every sample, and dies before it reaches one. */
#include "support/program.h"

#include <signal.h>
#include <stacklark.h>

static int promise(void *data)
{
    (void)data;
    return 1;
}

int main(void)
{
    struct lark_hooks hooks = {.size = sizeof hooks, .request_safe_point = promise};
    CHECK(lark_thread_set_hooks(&hooks) == 0);
    burn_cpu(0.3);
    raise(SIGKILL);
}
