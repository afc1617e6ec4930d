/* A fiber opens a tag's scope on one thread and closes it on another. */
#include "support/program.h"

#include <pthread.h>
#include <stacklark.h>
#include <ucontext.h>

static ucontext_t scheduler, fiber;
static lark_context *context;

static void run_fiber(void)
{
    lark_set_vm_tag(lark_tag_intern("outer"));
    {
        LARK_VM_TAG_SCOPE(lark_tag_intern("inner"));
        swapcontext(&fiber, &scheduler);
    }
    CHECK(lark_set_vm_tag(0) == lark_tag_intern("outer"));
    setcontext(&scheduler);
}

static void *resume(void *unused)
{
    CHECK(lark_context_switch(context) == 0);
    swapcontext(&scheduler, &fiber);
    CHECK(lark_context_switch(NULL) == 0);
    return unused;
}

int main(void)
{
    static char stack[1 << 18];
    context = lark_context_create(stack, sizeof stack);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, run_fiber, 0);

    lark_tag own = lark_tag_intern("main");
    lark_set_vm_tag(own);
    resume(NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, resume, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(lark_set_vm_tag(0) == own);
    puts("ok");
}
