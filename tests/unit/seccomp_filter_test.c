#include "support/unit.h"

#include "base/macros.h"
#include "preload/filter.c" // NOLINT(bugprone-suspicious-include): no archive holds the wrappers

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define JUMP(test, value, yes, no) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, yes, no)
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define JUDGE(steps, number) filter_judge(&(struct sock_fprog){COUNT_OF(steps), steps}, number)

static void follows_the_architecture_and_the_number(void **state)
{
    (void)state;
    struct sock_filter steps[] = {
        LOAD(arch),
        JUMP(BPF_JEQ, NATIVE_ARCHITECTURE, 1, 0),
        ANSWER(KILL_PROCESS),
        LOAD(nr),
        JUMP(BPF_JGE, 100, 0, 1),
        ANSWER(TRAP),
        JUMP(BPF_JGT, 50, 0, 1),
        ANSWER(ERRNO),
        JUMP(BPF_JSET, 1, 0, 1),
        ANSWER(USER_NOTIF),
        ANSWER(ALLOW),
    };
    assert_int_equal(JUDGE(steps, 100), FILTER_PUNISHES);
    assert_int_equal(JUDGE(steps, 99), FILTER_REFUSES);
    assert_int_equal(JUDGE(steps, 50), FILTER_ALLOWS);
    assert_int_equal(JUDGE(steps, 49), FILTER_PUNISHES);
}

static void assumes_the_worst_of_arguments(void **state)
{
    (void)state;
    struct sock_filter steps[] = {
        LOAD(nr),
        JUMP(BPF_JEQ, 7, 0, 3),
        LOAD(args),
        JUMP(BPF_JEQ, 7, 1, 0),
        ANSWER(KILL_THREAD),
        ANSWER(LOG),
    };
    assert_int_equal(JUDGE(steps, 7), FILTER_PUNISHES);
    assert_int_equal(JUDGE(steps, 8), FILTER_ALLOWS);
}

static void assumes_the_worst_of_arithmetic(void **state)
{
    (void)state;
    struct sock_filter steps[] = {
        LOAD(nr),      BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 1), JUMP(BPF_JEQ, 8, 0, 1), ANSWER(TRAP),
        ANSWER(ALLOW),
    };
    struct sock_filter computed[] = {LOAD(nr), BPF_STMT(BPF_RET | BPF_A, SECCOMP_RET_ALLOW)};
    assert_int_equal(JUDGE(steps, 7), FILTER_PUNISHES);
    assert_int_equal(JUDGE(computed, 7), FILTER_PUNISHES);
}

/* The kernel refuses such a filter, so it does no harm. */
static void survives_jumps_past_the_end(void **state)
{
    (void)state;
    struct sock_filter steps[] = {JUMP(BPF_JEQ, 0, 0, 255), BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX)};
    assert_int_equal(JUDGE(steps, 0), FILTER_ALLOWS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_architecture_and_the_number),
        cmocka_unit_test(assumes_the_worst_of_arguments),
        cmocka_unit_test(assumes_the_worst_of_arithmetic),
        cmocka_unit_test(survives_jumps_past_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
