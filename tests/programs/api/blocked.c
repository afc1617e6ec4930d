/* Threads that block after they have described themselves, some inside generated code. */
#include "support/opaque_code.h"
#include "support/self.h"
#include "support/stopwatch.h"

#include <semaphore.h>

static void doze(void)
{
    sem_t never;
    struct timespec deadline;
    OK(sem_init(&never, 0, 0));
    OK(clock_gettime(CLOCK_REALTIME, &deadline));
    deadline.tv_sec++;
    CHECK(sem_timedwait(&never, &deadline) < 0 && errno == ETIMEDOUT);
}

TIMED(in_isolate, doze())
TIMED(in_fiber, doze())
TIMED(while_disabled, doze())
TIMED(with_hooks, doze())
TIMED(under_rules, doze())
TIMED(under_transitions, {
    struct lark_transition exit_frame;
    OK(lark_transition_to_native(&exit_frame, (uintptr_t)__builtin_return_address(0),
                                 (uintptr_t)__builtin_dwarf_cfa(), 0));
    doze();
    OK(lark_transition_end(&exit_frame));
})

static void describe_self(const char *name, lark_role role)
{
    OK(lark_isolate_enter(lark_isolate_create(name), role));
    lark_set_vm_tag(lark_tag_intern(name));
    lark_set_user_tag(lark_tag_intern(name));
    OK(lark_set_label("owner", name));
}

static void *run_isolate(void *unused)
{
    describe_self("café", LARK_HELPER);
    in_isolate();
    return unused;
}

static void *run_fiber(void *unused)
{
    describe_self("thread", LARK_HELPER);
    OK(lark_context_switch(lark_context_create(NULL, 0)));
    describe_self("fiber", LARK_MUTATOR);
    in_fiber();
    return unused;
}

static void *run_disabled(void *unused)
{
    OK(lark_thread_disable_profiling());
    while_disabled();
    return unused;
}

static int has_no_frames(void *unused, const struct lark_registers *registers)
{
    (void)registers;
    return unused != NULL;
}

static void *run_interpreter(void *unused)
{
    OK(lark_thread_set_hooks(&(struct lark_hooks){.size = sizeof(struct lark_hooks),
                                                  .request_safe_point = has_no_frames}));
    with_hooks();
    return unused;
}

static void *run_with_rules(void *code)
{
    ((generated *)code)(under_rules, 1);
    return NULL;
}

static void *run_with_transitions(void *code)
{
    struct lark_transition entry;
    OK(lark_transition_to_managed(&entry));
    ((generated *)code)(under_transitions, 1);
    OK(lark_transition_end(&entry));
    return NULL;
}

int main(void)
{
    map_page();
    pthread_t threads[] = {
        spawn(run_isolate, NULL),
        spawn(run_fiber, NULL),
        spawn(run_disabled, NULL),
        spawn(run_interpreter, NULL),
        spawn(run_with_rules, (void *)place(0, "ruled code", 6)),
        spawn(run_with_transitions, (void *)place(64, "opaque code", 0)),
    };
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
