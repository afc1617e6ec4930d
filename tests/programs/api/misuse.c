/* Calls the API wrongly in every way that the header names, and then computes. */
#include "support/program.h"

#include <errno.h>
#include <pthread.h>
#include <stacklark.h>
#include <string.h>
#include <sys/wait.h>

static void *enter_and_end(void *isolate)
{
    return lark_isolate_enter(isolate, LARK_MUTATOR) == 0 ? isolate : NULL;
}

static void *switch_and_end(void *context)
{
    return lark_context_switch(context) == 0 ? context : NULL;
}

static int succeeds_elsewhere(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    CHECK(pthread_join(thread, &result) == 0);
    return result != NULL;
}

static void check_isolates(void)
{
    CHECK(!lark_isolate_create(NULL) && !lark_isolate_create(""));
    lark_isolate_destroy(NULL);
    CHECK(lark_isolate_exit() == -EINVAL && lark_isolate_enter(NULL, LARK_HELPER) == -EINVAL);

    lark_isolate *only = lark_isolate_create_exclusive("only");
    CHECK(lark_isolate_enter(only, (lark_role)7) == -EINVAL);
    CHECK(succeeds_elsewhere(enter_and_end, only));
    CHECK(lark_isolate_enter(only, LARK_MUTATOR) == 0 && lark_isolate_current() == only);
    CHECK(lark_isolate_enter(only, LARK_HELPER) == -EBUSY);
    CHECK(!succeeds_elsewhere(enter_and_end, only));

    uint64_t id = lark_isolate_id(only);
    lark_isolate_destroy(only);
    lark_isolate_destroy(only);
    CHECK(lark_isolate_exit() == 0 && !lark_isolate_current());
    CHECK(lark_isolate_enter(only, LARK_MUTATOR) == -EINVAL);
    for (int i = 0; i < 1000; i++) {
        lark_isolate *next = lark_isolate_create("next");
        CHECK(lark_isolate_id(next) > id);
        id = lark_isolate_id(next);
        lark_isolate_destroy(next);
    }
}

static void check_contexts(void)
{
    lark_isolate *only = lark_isolate_create_exclusive("only");
    lark_context *fiber = lark_context_create(NULL, 0);
    CHECK(lark_context_switch(fiber) == 0 && lark_context_current() == fiber);
    CHECK(lark_isolate_enter(only, LARK_MUTATOR) == 0);
    CHECK(lark_context_destroy(fiber) == -EBUSY && !succeeds_elsewhere(switch_and_end, fiber));

    CHECK(lark_context_switch(NULL) == 0 && !lark_context_current() && !lark_isolate_current());
    CHECK(succeeds_elsewhere(switch_and_end, fiber));
    CHECK(lark_isolate_enter(only, LARK_MUTATOR) == 0);
    CHECK(!succeeds_elsewhere(switch_and_end, fiber));
    CHECK(lark_isolate_exit() == 0);
    CHECK(lark_context_destroy(fiber) == 0 && lark_context_destroy(NULL) == 0);
    CHECK(lark_set_stack(NULL, 4096) == -EINVAL && lark_set_stack(NULL, 0) == 0);
    lark_isolate_destroy(only);
}

static void check_names(void)
{
    CHECK(lark_tag_intern(NULL) == 0 && lark_tag_intern("") == 0 && !lark_tag_name(0));
    lark_tag first = lark_tag_intern("first");
    char name[2000] = "";
    for (int i = 0; i < 40000; i++) {
        snprintf(name, sizeof name, "tag %d", i);
        CHECK(lark_tag_intern(name) != first);
    }
    CHECK(strcmp(lark_tag_name(lark_tag_intern(name)), "[overflow]") == 0);
    CHECK(lark_tag_intern("first") == first && !lark_tag_name((lark_tag)check_names));
    CHECK(lark_function_intern(NULL, "file", 1) == 0);
    CHECK(lark_function_intern("f", "a", 1) == lark_function_intern("f", "a", 1));
    CHECK(lark_function_intern("f", "a", 1) != lark_function_intern("f", "a", 2));

    memset(name, 'x', sizeof name - 1);
    CHECK(lark_set_label("kept", "yes") == 0 && lark_set_label("kept", name) == -ENOSPC);
    CHECK(lark_set_label(NULL, "x") == -EINVAL && lark_set_label("", "x") == -EINVAL);
    CHECK(lark_set_label("thread", "x") == -EINVAL && lark_set_label("lark_x", "x") == -EINVAL);
    CHECK(lark_set_label("dropped", "x") == 0 && lark_set_label("dropped", NULL) == 0);
}

static void check_code(void)
{
    static char bytes[64];
    struct lark_code code = {.size = sizeof code, .start = bytes, .code_bytes = 32};
    CHECK(lark_code_register(NULL) == -EINVAL && lark_code_register(&code) == -EINVAL);
    code.function = lark_function_intern("code", NULL, 0);
    code.lines = (struct lark_code_line[]){{.offset = 8}, {.offset = 4}, {.inlined = 1}};
    code.line_count = 2;
    CHECK(lark_code_register(&code) == -EINVAL);
    code.line_count = 1;
    CHECK(lark_code_register(&code) == 0);
    code.lines += 2;
    CHECK(lark_code_register(&code) == -EINVAL);

    CHECK(lark_code_retire(bytes + 1) == -ENOENT && lark_code_move(bytes, NULL) == -EINVAL);
    CHECK(lark_code_move(bytes, bytes + 16) == 0 && lark_code_retire(bytes) == -ENOENT);
    code.line_count = 0;
    CHECK(lark_code_register(&code) == 0 && lark_code_retire(bytes + 16) == -ENOENT);
    CHECK(lark_code_retire(bytes) == 0);
}

static void check_hooks(void)
{
    struct lark_transition transition = {0};
    CHECK(lark_transition_to_managed(NULL) == -EINVAL && lark_transition_end(NULL) == -EINVAL);
    CHECK(lark_transition_end(&transition) == -EINVAL);
    CHECK(lark_transition_to_managed(&transition) == 0);
    CHECK(lark_transition_to_managed(&transition) == -EINVAL);
    CHECK(lark_transition_end(&transition) == 0);
    CHECK(lark_transition_end(&transition) == -EINVAL);
    CHECK(lark_transition_resume(&transition) == -EINVAL);

    struct lark_transition middle, inner;
    CHECK(lark_transition_to_managed(&transition) == 0 && lark_transition_to_managed(&middle) == 0);
    CHECK(lark_transition_to_managed(&inner) == 0 && lark_transition_end(&middle) == 0);
    CHECK(lark_transition_end(&inner) == -EINVAL && lark_transition_resume(&inner) == -EINVAL);
    lark_context *other = lark_context_create(NULL, 0);
    CHECK(lark_context_switch(other) == 0 && lark_transition_to_managed(&inner) == 0);
    CHECK(lark_transition_end(&transition) == -EINVAL);
    CHECK(lark_context_switch(NULL) == 0 && lark_context_destroy(other) == 0);
    CHECK(lark_transition_end(&transition) == 0);

    struct {
        struct lark_hooks hooks;
        long from_the_future;
    } newer = {.hooks.size = sizeof newer};
    CHECK(lark_thread_set_hooks(&newer.hooks) == 0);
    newer.from_the_future = 1;
    CHECK(lark_thread_set_hooks(&newer.hooks) == -EINVAL);
    CHECK(lark_thread_set_hooks(&(struct lark_hooks){0}) == -EINVAL);
    CHECK(lark_thread_set_hooks(NULL) == 0);
    CHECK(lark_complete_samples(NULL, 1) == -EINVAL && lark_complete_samples(NULL, 0) == 0);
    CHECK(lark_dump_stack(-1, NULL) == -EBADF);
}

int main(void)
{
    CHECK(lark_thread_enable_profiling() == -EINVAL);
    check_isolates();
    check_contexts();
    check_names();
    check_code();
    check_hooks();

    /* The child's samples need the names and labels that it inherits. */
    lark_set_user_tag(lark_tag_intern("first"));
    lark_set_vm_tag((lark_tag)check_code);
    pid_t child = fork();
    if (child == 0) {
        check_isolates();
        burn_cpu(0.2);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    lark_set_user_tag(lark_tag_intern("one too many"));
    burn_cpu(0.2);
    puts("ok");
}
