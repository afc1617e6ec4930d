/* Threads are born and die, enter and exit, disable and enable, while others restart the profiler
 * and read it. Usage: self_churn COUNT PERIOD_US */
#include "support/self.h"

#include <malloc.h>
#include <stdatomic.h>

enum { TENANTS = 2, BATCH = 16 };

static const char *const names[TENANTS] = {"first", "the second tenant"};
static lark_isolate *isolates[TENANTS];
static long count;
static uint64_t period_ns;
static atomic_bool is_done;
static atomic_long checked_count;

/* Whenever it is in an isolate, a thread's tag and label name that isolate. */
static void visit(long tenant, int steps)
{
    OK(lark_set_label("tenant", names[tenant]));
    LARK_USER_TAG_SCOPE(lark_tag_intern(names[tenant]));
    OK(lark_isolate_enter(isolates[tenant], tenant ? LARK_HELPER : LARK_MUTATOR));
    spin(steps);
    OK(lark_thread_disable_profiling());
    OK(lark_thread_enable_profiling());
    OK(lark_isolate_exit());
}

static void *live_briefly(void *tenant)
{
    visit(tenant != NULL, 100);
    return NULL;
}

static void *breed(void *unused)
{
    pthread_t threads[BATCH];
    for (long born = 0; born < count; born += BATCH) {
        for (int i = 0; i < BATCH; i++)
            threads[i] = spawn(live_briefly, i % 2 ? threads : NULL);
        for (int i = 0; i < BATCH; i++)
            OK(pthread_join(threads[i], NULL));
    }
    return unused;
}

static void *commute(void *unused)
{
    for (long i = 0; i < count || checked_count < 100; i++)
        visit(i % TENANTS, 2000);
    return unused;
}

static int check_sample(void *previous_ns, const struct lark_sample *sample)
{
    CHECK(sample->time_ns >= *(uint64_t *)previous_ns && sample->frame_count > 0);
    *(uint64_t *)previous_ns = sample->time_ns;
    if (!sample->isolate_id) {
        CHECK(!*sample->isolate && !sample->role);
        return 0;
    }
    int tenant = sample->isolate_id == lark_isolate_id(isolates[1]);
    int agreeing = 0;
    for (size_t i = 0; i < sample->label_count; i++)
        agreeing += strcmp(sample->labels[i].value, names[tenant]) == 0;
    CHECK(agreeing == 3 && sample->role == (tenant ? LARK_HELPER : LARK_MUTATOR));
    checked_count++;
    return 0;
}

static void *read_on(void *unused)
{
    while (!is_done) {
        uint64_t previous_ns = 0;
        lark_snapshot *snapshot = snapshot_of(NULL);
        OK(lark_snapshot_visit(snapshot, check_sample, &previous_ns));
        tree_of(snapshot, LARK_BOTTOM_UP, "isolate");
        lark_snapshot_free(snapshot);
        void *bytes;
        size_t size;
        OK(lark_profiler_write_memory(&bytes, &size));
        free(bytes);
        usleep(100000);
    }
    return unused;
}

static void start(uint32_t round)
{
    OK(START(.trigger = round % 4 == 3 ? LARK_CPU_TIMERS : LARK_INTERRUPTER,
             .threads = 1 + round % 3, .period_ns = period_ns, .history_samples = 500));
}

static void pause_briefly(void)
{
    OK(lark_thread_disable_profiling());
    usleep(10000);
    OK(lark_thread_enable_profiling());
}

static void *restart_on(void *unused)
{
    for (uint32_t round = 1; !is_done; round++) {
        pause_briefly();
        OK(lark_profiler_set_period(period_ns + round % 2));
        OK(lark_profiler_set_depth(8 + round % 100));
        OK(lark_profiler_clear());
        pause_briefly();
        struct lark_profiler_status status = status_now();
        CHECK(status.history_samples + status.expired_samples == (uint64_t)status.totals.samples);
        OK(lark_profiler_stop());
        start(round);
    }
    return unused;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static long mapped_bytes(void)
{
    char line[100];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strtol(line, NULL, 10) * getpagesize();
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    count = strtol(argv[1], NULL, 10);
    period_ns = strtoul(argv[2], NULL, 10) * US;
    mallopt(M_ARENA_MAX, 2);
    for (int i = 0; i < TENANTS; i++)
        isolates[i] = lark_isolate_create(names[i]);
    int descriptor_count = count_entries("/proc/self/fd");
    size_t heap_before = heap_bytes();
    long mapped_before = mapped_bytes();

    start(0);
    OK(lark_thread_disable_profiling());
    pthread_t watchers[] = {spawn(read_on, NULL), spawn(restart_on, NULL)};
    pthread_t workers[] = {spawn(breed, NULL), spawn(commute, NULL)};
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    is_done = true;
    for (int i = 0; i < 2; i++)
        pthread_join(watchers[i], NULL);
    OK(lark_profiler_stop());
    OK(lark_profiler_clear());

    CHECK(count_entries("/proc/self/fd") == descriptor_count);
    printf("%ld %ld\n", (long)(heap_bytes() - heap_before), mapped_bytes() - mapped_before);
    return 0;
}
