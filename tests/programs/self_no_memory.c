/* Stands in for the allocator, to make it fail or stall. */
#include "support/self.h"

#include <stdatomic.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static atomic_long countdown; /* the allocation that brings it to 0 fails */
static atomic_long live_count;
static atomic_bool is_stalled;

static bool must_fail(void)
{
    while (is_stalled)
        usleep(1000);
    bool fails = --countdown == 0;
    if (fails)
        errno = ENOMEM;
    return fails;
}

static void *counted(void *block)
{
    live_count += block != NULL;
    return block;
}

void *malloc(size_t size)
{
    return must_fail() ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : counted(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    return must_fail() ? NULL : __libc_realloc(block, size);
}

void free(void *block)
{
    live_count -= block != NULL;
    __libc_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */

/* Repeats the call until it makes no more allocations than were let through. */
static void fail_each_allocation(int (*call)(void))
{
    long failure_count = 0;
    for (long turn = 1;; turn++) {
        countdown = turn;
        int error = call();
        bool was_enough = atomic_exchange(&countdown, 0) > 0;
        CHECK(error == 0 || (!was_enough && (error == -ENOMEM || error == -EAGAIN)));
        failure_count += error != 0;
        if (was_enough)
            break;
    }
    CHECK(failure_count > 0);
}

static int live_one_run(void)
{
    int error = START(.trigger = LARK_INTERRUPTER, .threads = LARK_ALL_THREADS,
                      .period_ns = 100 * US, .history_samples = 2);
    if (error)
        return error;
    for (int tries = 0; tries < 100 && status_now().totals.samples < 2; tries++)
        usleep(1000);
    error = lark_profiler_clear();
    OK(lark_profiler_stop());
    OK(lark_profiler_clear());
    return error;
}

static int count_sample(void *count, const struct lark_sample *sample)
{
    CHECK(sample->frame_count > 0 && *sample->frames[0]->function);
    *(int64_t *)count += sample->values.samples;
    return 0;
}

static int count_counter(void *count, const struct lark_tag_counter *counter)
{
    *(int64_t *)count += counter->values.samples;
    return 0;
}

static int read_everything(void)
{
    lark_snapshot *snapshot = NULL;
    const struct lark_node *root = NULL;
    int64_t count = 0;
    int error = lark_snapshot_take(NULL, &snapshot);
    if (!error)
        error = lark_snapshot_visit(snapshot, count_sample, &count);
    if (!error)
        error = lark_snapshot_tree(snapshot, LARK_TOP_DOWN, "thread", &root);
    if (!error)
        error = lark_profiler_visit_counters(0, count_counter, &count);
    if (!error)
        CHECK(count + root->inclusive.samples == 3 * status_now().totals.samples);
    lark_snapshot_free(snapshot);
    return error;
}

static int write_file(void)
{
    return lark_profiler_write("frugal.pb.gz");
}

/* Each call must succeed, or say -ENOMEM and leave nothing behind. */
static void failures(void)
{
    /* The C library keeps some blocks for good, from the first threads on. */
    OK(live_one_run());
    long live_before = live_count;
    fail_each_allocation(live_one_run);
    BETWEEN(0, live_count - live_before, 0);

    OK(lark_profiler_start(NULL));
    burn_samples(5);
    OK(lark_profiler_stop());
    OK(read_everything());
    OK(write_file());
    live_before = live_count;
    fail_each_allocation(read_everything);
    fail_each_allocation(write_file);
    BETWEEN(0, live_count - live_before, 0);
}

static atomic_long taken_count;

static int count_walk(void *unused, const struct lark_registers *registers,
                      struct lark_frame *frames, int capacity)
{
    (void)unused, (void)registers, (void)frames, (void)capacity;
    taken_count++;
    return 0;
}

/* 300 samples of this depth are twice what the region holds. */
NAMED static void flood(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth > 0)
        flood(depth - 1);
    for (long goal = taken_count + 300; depth == 0 && taken_count < goal;)
        usleep(100);
    spin(1);
}

static void losses(void)
{
    OK(lark_thread_set_hooks(
        &(struct lark_hooks){.size = sizeof(struct lark_hooks), .walk = count_walk}));
    OK(START(.trigger = LARK_INTERRUPTER, .depth = LARK_MAX_DEPTH));
    double began = now();
    is_stalled = true;
    flood(4000);
    is_stalled = false;
    double lasted = now() - began;
    OK(lark_profiler_stop());
    struct lark_profiler_status status = status_now();
    CHECK(status.lost_samples > 0);
    CHECK(status.totals.samples + (long)status.lost_samples == taken_count);
    BETWEEN(0.9e9 * lasted, status.totals.wall_ns, (double)status.duration_ns);
    CHECK(total_under(snapshot_of(NULL), "[lost]").wall_ns >= (long)status.lost_samples * MS);
}

SCENES(SCENE(failures), SCENE(losses))
