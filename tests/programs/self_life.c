/* Misuses the profiler, and forks, execs and exits while it runs. */
#include "support/self.h"

#include <signal.h>

static int visit_nothing(void *unused, const struct lark_tag_counter *counter)
{
    return unused == counter;
}

static void expect_no_run(void)
{
    void *bytes;
    size_t size;
    lark_snapshot *snapshot;
    struct lark_profiler_status status = {.size = sizeof status};
    CHECK(lark_profiler_stop() == -EINVAL);
    CHECK(lark_profiler_set_period(MS) == -EINVAL && lark_profiler_set_depth(9) == -EINVAL);
    CHECK(lark_profiler_write("never.pb.gz") == -ENODATA && access("never.pb.gz", F_OK) < 0);
    CHECK(lark_profiler_write_memory(&bytes, &size) == -ENODATA);
    CHECK(lark_profiler_get_status(&status) == -ENODATA);
    CHECK(lark_profiler_visit_counters(0, visit_nothing, NULL) == -ENODATA);
    CHECK(lark_snapshot_take(NULL, &snapshot) == -ENODATA);
    OK(lark_profiler_clear());
}

static void on_signal(int signal)
{
    (void)signal;
}

static void bad_options(void)
{
    CHECK(START(.trigger = 2) == -EINVAL && START(.threads = 4) == -EINVAL);
    CHECK(START(.period_ns = LARK_MIN_PERIOD_NS - 1) == -EINVAL);
    CHECK(START(.period_ns = LARK_MAX_PERIOD_NS + 1) == -EINVAL);
    CHECK(START(.depth = LARK_MAX_DEPTH + 1) == -EINVAL);
    CHECK(START(.history_samples = LARK_MAX_HISTORY + 1) == -EINVAL);
    CHECK(START(.signal = SIGSEGV) == -EINVAL && START(.signal = -1) == -EINVAL);
    CHECK(lark_profiler_start(&(struct lark_profiler_options){0}) == -EINVAL);

    struct {
        struct lark_profiler_options known;
        uint64_t unknown;
    } newer = {{.size = sizeof newer}, 1};
    CHECK(lark_profiler_start(&newer.known) == -EINVAL);
    expect_no_run();
    newer.unknown = 0;
    OK(lark_profiler_start(&newer.known));
}

static void bad_calls(void)
{
    expect_no_run();
    OK(lark_profiler_start(NULL));
    CHECK(lark_profiler_start(NULL) == -EBUSY);
    CHECK(lark_profiler_set_period(0) == -EINVAL && lark_profiler_set_depth(0) == -EINVAL);
    CHECK(lark_profiler_write(NULL) == -EINVAL && lark_profiler_write("no/folder") == -ENOENT);
    CHECK(lark_profiler_write_memory(NULL, NULL) == -EINVAL);
    CHECK(lark_profiler_get_status(NULL) == -EINVAL);
    CHECK(lark_profiler_visit_counters(0, NULL, NULL) == -EINVAL);

    const struct lark_node *root;
    lark_snapshot *snapshot = SNAPSHOT(.before_ns = 1);
    CHECK(lark_snapshot_take(NULL, NULL) == -EINVAL);
    CHECK(lark_snapshot_take(&(struct lark_query){.size = sizeof(struct lark_query), .role = 3},
                             &snapshot) == -EINVAL);
    CHECK(lark_snapshot_visit(snapshot, NULL, NULL) == -EINVAL);
    CHECK(lark_snapshot_tree(NULL, LARK_FLAT, NULL, &root) == -EINVAL);
    CHECK(lark_snapshot_tree(snapshot, (lark_tree_shape)3, NULL, &root) == -EINVAL);
    CHECK(lark_snapshot_tree(snapshot, LARK_FLAT, "a,b,c,d,e,f,g,h,i", &root) == -EINVAL);
    CHECK(!tree_of(snapshot, LARK_TOP_DOWN, "")->first_child);
    lark_snapshot_free(snapshot);
    lark_snapshot_free(NULL);

    burn_samples(3);
    OK(lark_profiler_stop());
    CHECK(lark_profiler_stop() == -EINVAL && lark_profiler_set_depth(9) == -EINVAL);
    CHECK(START(.depth = LARK_MAX_DEPTH + 1) == -EINVAL);
    CHECK(!status_now().is_running && status_now().totals.samples >= 3);
    OK(lark_profiler_clear());
    expect_no_run();
}

static void signals(void)
{
    CHECK(signal(SIGPROF, on_signal) == SIG_DFL);
    CHECK(lark_profiler_start(NULL) == -EBUSY && START(.trigger = LARK_INTERRUPTER) == -EBUSY);
    OK(START(.signal = SIGRTMIN + 3, .trigger = LARK_INTERRUPTER));
    burn_samples(3);
    OK(lark_profiler_stop());
    CHECK(signal(SIGPROF, SIG_DFL) == on_signal && signal(SIGRTMIN + 3, SIG_DFL) == SIG_DFL);

    /* A signal that is pending at the stop would be fatal later. */
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGPROF);
    for (uint32_t trigger = LARK_CPU_TIMERS; trigger <= LARK_INTERRUPTER; trigger++) {
        OK(START(.trigger = trigger));
        OK(pthread_sigmask(SIG_BLOCK, &ours, NULL));
        burn_cpu(0.05);
        OK(lark_profiler_stop());
        OK(pthread_sigmask(SIG_UNBLOCK, &ours, NULL));
        CHECK(status_now().totals.cpu_ns >= 50 * MS);
    }
}

static void leaves_nothing(void)
{
    int descriptor_count = count_entries("/proc/self/fd");
    OK(START(.trigger = LARK_INTERRUPTER));
    burn_samples(3);
    OK(lark_profiler_write("running.pb.gz"));
    lark_snapshot *snapshot = snapshot_of(NULL);
    CHECK(count_entries("/proc/self/fd") == descriptor_count);
    OK(lark_profiler_stop());
    /* A joined thread can linger in the listing. */
    while (count_entries("/proc/self/task") > 1)
        usleep(1000);
    lark_snapshot_free(snapshot);
}

static void *read_for_ever(void *unused)
{
    for (;;) {
        lark_snapshot_free(snapshot_of(NULL));
        OK(lark_profiler_set_depth(100));
    }
    return unused;
}

static void forks(void)
{
    OK(START(.trigger = LARK_INTERRUPTER, .period_ns = 200 * US, .history_samples = 100));
    spawn(read_for_ever, NULL);
    for (uint32_t i = 0; i < 40; i++) {
        OK(lark_thread_disable_profiling());
        pid_t child = fork();
        OK(lark_thread_enable_profiling());
        CHECK(child >= 0);
        if (child == 0) {
            expect_no_run();
            OK(START(.trigger = i % 2));
            burn_samples(1);
            exit(0);
        }
        expect_success_of(child);
    }
    burn_samples(3);
}

static void bare_fork(void)
{
    OK(START(.trigger = LARK_INTERRUPTER));
    burn_samples(3);
    pid_t child = _Fork();
    if (child == 0) {
        expect_no_run();
        _exit(0);
    }
    expect_success_of(child);
    burn_samples(3);
}

/* The new program has no handler, so a signal that crossed the exec would kill it. */
static void execs(void)
{
    for (uint32_t i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0) {
            OK(START(.trigger = i % 10 ? LARK_INTERRUPTER : LARK_CPU_TIMERS, .period_ns = 50 * US));
            burn_samples(1);
            execl("/bin/true", "true", NULL);
            fail("exec");
        }
        expect_success_of(child);
    }
}

static void *outlive_main(void *unused)
{
    usleep(200000);
    return unused;
}

static void write_at_exit(void)
{
    OK(lark_profiler_stop());
    OK(lark_profiler_write("last.pb.gz"));
}

static void end_main_thread(uint32_t trigger)
{
    OK(START(.trigger = trigger));
    OK(atexit(write_at_exit));
    pthread_t thread = spawn(outlive_main, NULL);
    OK(pthread_detach(thread));
    burn_samples(10);
    pthread_exit(NULL);
}

static void main_ends_under_timers(void)
{
    end_main_thread(LARK_CPU_TIMERS);
}

static void main_ends_under_interrupter(void)
{
    end_main_thread(LARK_INTERRUPTER);
}

static void *read_while_cancelled(void *unused)
{
    OK(pthread_cancel(pthread_self()));
    OK(lark_profiler_write("cancelled.pb.gz"));
    OK(lark_profiler_stop());
    pthread_testcancel();
    return unused;
}

static void cancellation(void)
{
    void *result;
    OK(lark_profiler_start(NULL));
    burn_samples(3);
    OK(pthread_join(spawn(read_while_cancelled, NULL), &result));
    CHECK(result == PTHREAD_CANCELED && !status_now().is_running);
}

static void under_record(void)
{
    CHECK(lark_profiler_start(NULL) == -EBUSY);
    expect_no_run();
    burn_cpu(0.1);
}

SCENES(SCENE(bad_options), SCENE(bad_calls), SCENE(signals), SCENE(leaves_nothing), SCENE(forks),
       SCENE(bare_fork), SCENE(execs), SCENE(main_ends_under_timers),
       SCENE(main_ends_under_interrupter), SCENE(cancellation), SCENE(under_record))
