/* Reads its own profile, and holds it against what it knows that it did. */
#include "support/self.h"

#include <stdatomic.h>

NAMED static void leaf(double seconds)
{
    burn_cpu(seconds);
}

NAMED static void heavy(void)
{
    leaf(0.3);
    spin(1);
}

NAMED static void light(void)
{
    leaf(0.1);
    spin(1);
}

NAMED static void recurse(int depth, int samples) /* NOLINT(misc-no-recursion) */
{
    if (depth > 0)
        recurse(depth - 1, samples);
    else
        burn_samples(samples);
    spin(1);
}

/* Inclusive is exclusive plus the children, which go heaviest first. */
static void check_sums(const struct lark_node *node) /* NOLINT(misc-no-recursion) */
{
    int64_t sum_ns = node->exclusive.cpu_ns;
    for (const struct lark_node *child = node->first_child; child; child = child->next_sibling) {
        CHECK(child->parent == node);
        CHECK(!child->next_sibling ||
              child->next_sibling->inclusive.cpu_ns <= child->inclusive.cpu_ns);
        sum_ns += child->inclusive.cpu_ns;
        check_sums(child);
    }
    CHECK(sum_ns == node->inclusive.cpu_ns);
}

static void trees(void)
{
    OK(lark_profiler_start(NULL));
    lark_set_vm_tag(lark_tag_intern("run"));
    heavy();
    lark_set_user_tag(lark_tag_intern("chore"));
    light();
    recurse(20, 10);
    OK(lark_profiler_stop());
    int64_t total_ns = status_now().totals.cpu_ns;
    lark_snapshot *snapshot = snapshot_of(NULL);
    OK(lark_profiler_clear());

    const struct lark_node *down = tree_of(snapshot, LARK_TOP_DOWN, NULL);
    CHECK(down->inclusive.cpu_ns == total_ns);
    CHECK(strcmp(down->first_child->name, "_start") == 0);
    check_sums(down);

    const struct lark_node *flat = tree_of(snapshot, LARK_FLAT, NULL);
    BETWEEN(270 * MS, child_of(flat, "heavy")->inclusive.cpu_ns, 330 * MS);
    CHECK(child_of(flat, "heavy")->exclusive.cpu_ns < 10 * MS);
    BETWEEN(8, child_of(flat, "recurse")->inclusive.samples, 30);

    const struct lark_node *spinning = child_of(tree_of(snapshot, LARK_BOTTOM_UP, NULL), "spin");
    const struct lark_node *called = child_of(child_of(spinning, "burn_cpu"), "leaf");
    CHECK(spinning->exclusive.cpu_ns == spinning->inclusive.cpu_ns);
    CHECK(called->first_child == child_of(called, "heavy") && called->exclusive.cpu_ns == 0);
    BETWEEN(60 * MS, child_of(called, "light")->inclusive.cpu_ns, 130 * MS);

    check_sums(tree_of(snapshot, LARK_TOP_DOWN, "vm_tag,user_tag"));
    const struct lark_node *run = child_of(tree_of(snapshot, LARK_FLAT, "vm_tag,user_tag"), "run");
    CHECK(run->kind == LARK_LABEL_FRAME);
    CHECK(child_of(child_of(run, "[none]"), "heavy")->inclusive.samples > 0);
    CHECK(child_of(child_of(run, "chore"), "light")->inclusive.samples > 0);
    CHECK(child_of(child_of(run, "chore"), "heavy")->inclusive.samples == 0);
    lark_snapshot_free(snapshot);
}

struct worker {
    lark_isolate *isolate;
    lark_role role;
    const char *tag;
    double seconds;
    uint32_t tid;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->tid = (uint32_t)gettid();
    OK(lark_isolate_enter(worker->isolate, worker->role));
    OK(lark_set_label("request", worker->tag));
    LARK_VM_TAG_SCOPE(lark_tag_intern(worker->tag));
    leaf(worker->seconds);
    return NULL;
}

static int add_gc_time(void *sum_ns, const struct lark_tag_counter *counter)
{
    CHECK(strcmp(counter->isolate, "tenant") == 0);
    *(int64_t *)sum_ns += strcmp(counter->vm_tag, "gc") == 0 ? counter->values.cpu_ns : 0;
    return 0;
}

static int add_time(void *sum_ns, const struct lark_tag_counter *counter)
{
    *(int64_t *)sum_ns += counter->values.cpu_ns;
    return 0;
}

#define EXPECT_MS(ms, ...) \
    BETWEEN(((ms)-30) * MS, total_under(SNAPSHOT(__VA_ARGS__), NULL).cpu_ns, ((ms) + 15) * MS)

static void filters(void)
{
    lark_isolate *first = lark_isolate_create("tenant");
    lark_isolate *second = lark_isolate_create("tenant");
    struct worker workers[] = {{first, LARK_MUTATOR, "run", 0.2, 0},
                               {first, LARK_HELPER, "gc", 0.1, 0},
                               {second, LARK_MUTATOR, "gc", 0.15, 0}};
    OK(START(.threads = LARK_THREADS_IN_ISOLATES));
    pthread_t threads[] = {spawn(work, &workers[0]), spawn(work, &workers[1])};
    light();
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    uint64_t middle_ns = (uint64_t)(now() * 1e9);
    pthread_join(spawn(work, &workers[2]), NULL);

    CHECK(total_under(snapshot_of(NULL), "light").samples == 0);
    EXPECT_MS(300, .isolate_id = lark_isolate_id(first));
    EXPECT_MS(100, .role = LARK_HELPER);
    EXPECT_MS(200, .isolate_id = lark_isolate_id(first), .role = LARK_MUTATOR);
    EXPECT_MS(150, .tid = workers[2].tid);
    EXPECT_MS(150, .since_ns = middle_ns);
    EXPECT_MS(300, .before_ns = middle_ns);
    EXPECT_MS(250, .label_key = "request", .label_value = "gc");
    EXPECT_MS(0, .label_key = "absent");

    int64_t gc_ns = 0;
    int64_t all_ns = 0;
    OK(lark_profiler_stop());
    OK(lark_profiler_visit_counters(lark_isolate_id(first), add_gc_time, &gc_ns));
    OK(lark_profiler_visit_counters(0, add_time, &all_ns));
    BETWEEN(70 * MS, gc_ns, 115 * MS);
    CHECK(all_ns == status_now().totals.cpu_ns);
}

static lark_function script;

static int walk_script(void *position, const struct lark_registers *registers,
                       struct lark_frame *frames, int capacity)
{
    (void)registers;
    frames[0] = (struct lark_frame){.function = script, .line = 7, .position = position};
    return capacity > 0;
}

static int find_inlined_leaf(void *unused, const struct lark_sample *sample)
{
    (void)unused;
    const struct lark_named_frame *const *frames = sample->frames;
    if (sample->frame_count < 5 || strcmp(frames[2]->function, "leaf") != 0)
        return 0;
    CHECK(strcmp(frames[0]->function, "spin") == 0 && frames[0]->is_inlined);
    CHECK(!frames[2]->is_inlined && frames[2]->kind == LARK_NATIVE_FRAME && frames[2]->line > 0);
    CHECK(strstr(frames[2]->file, "self_reading.c") && strstr(frames[2]->module, "self_reading"));
    CHECK(strcmp(frames[4]->function, "main.lua") == 0 && frames[4]->kind == LARK_MANAGED_FRAME);
    CHECK(strcmp(sample->thread, "self_reading") == 0 && sample->tid == (uint32_t)gettid());
    CHECK(strcmp(sample->user_tag, "caf\xef\xbf\xbd") == 0 && !*sample->isolate);
    return 42;
}

static int count_script_alone(void *count, const struct lark_sample *sample)
{
    for (size_t i = 0; i < sample->frame_count; i++)
        CHECK(sample->frames[i]->kind != LARK_NATIVE_FRAME);
    *(int *)count += sample->frame_count == 1 && sample->frames[0]->line == 7;
    return 0;
}

NAMED static void names(void)
{
    int count = 0;
    script = lark_function_intern("main.lua", "app.lua", 1);
    lark_set_user_tag(lark_tag_intern("caf\xe9"));
    OK(lark_thread_set_hooks(
        &(struct lark_hooks){.size = sizeof(struct lark_hooks), &count, .walk = walk_script}));
    OK(lark_profiler_start(NULL));
    light();
    OK(lark_profiler_stop());
    lark_snapshot *mixed = snapshot_of(NULL);
    lark_snapshot *managed = SNAPSHOT(.managed_only = 1);
    CHECK(lark_snapshot_visit(mixed, find_inlined_leaf, NULL) == 42);
    OK(lark_snapshot_visit(managed, count_script_alone, &count));
    CHECK(count == status_now().totals.samples);
    lark_snapshot_free(mixed);
    lark_snapshot_free(managed);
}

static void bounded_history(void)
{
    OK(START(.trigger = LARK_INTERRUPTER, .period_ns = 200 * US, .history_samples = 50));
    heavy();
    recurse(0, 100);
    OK(lark_profiler_stop());
    struct lark_profiler_status status = status_now();
    BETWEEN(49, status.history_samples, 50);
    CHECK(status.history_samples + status.expired_samples == (uint64_t)status.totals.samples);
    CHECK(total_under(snapshot_of(NULL), "heavy").samples == 0);
    OK(lark_profiler_write("whole.pb.gz"));
    printf("%ld %ld %ld\n", status.totals.samples, status.totals.cpu_ns, status.totals.wall_ns);
}

static int find_deepest(void *deepest, const struct lark_sample *sample)
{
    size_t count = 0;
    for (size_t i = 0; i < sample->frame_count; i++)
        count += strcmp(sample->frames[i]->function, "recurse") == 0;
    if (count > *(size_t *)deepest)
        *(size_t *)deepest = count;
    return 0;
}

static size_t deepest_recursion(void)
{
    size_t deepest = 0;
    lark_snapshot *snapshot = snapshot_of(NULL);
    OK(lark_snapshot_visit(snapshot, find_deepest, &deepest));
    lark_snapshot_free(snapshot);
    return deepest;
}

static void changes(void)
{
    OK(START(.depth = 16));
    recurse(3000, 5);
    BETWEEN(10, deepest_recursion(), 16);
    CHECK(status_now().truncated_samples >= 3);
    OK(lark_profiler_set_depth(LARK_MAX_DEPTH));
    OK(lark_profiler_clear());
    recurse(3000, 5);
    BETWEEN(3001, deepest_recursion(), 3001);

    OK(lark_profiler_set_period(50 * MS));
    OK(lark_profiler_clear());
    heavy();
    struct lark_profiler_status status = status_now();
    CHECK(status.period_ns == 50 * MS && status.depth == LARK_MAX_DEPTH && status.is_running);
    CHECK(status.truncated_samples == 0);
    BETWEEN(3, status.totals.samples, 7);
}

static void *burn_unregistered(void *seconds)
{
    leaf(*(double *)seconds);
    return NULL;
}

static void *burn_when_told(void *barrier)
{
    pthread_barrier_wait(barrier);
    light();
    return NULL;
}

/* Threads that never call us: one from before the start, a late one, and many too short to find. */
static void strangers(void)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t early = spawn(burn_when_told, &barrier);
    OK(lark_profiler_start(NULL));
    pthread_barrier_wait(&barrier);
    pthread_join(early, NULL);
    pthread_join(spawn(burn_unregistered, &(double){0.4}), NULL);
    BETWEEN(200 * MS, total_under(snapshot_of(NULL), "burn_unregistered").cpu_ns, 410 * MS);
    BETWEEN(70 * MS, total_under(snapshot_of(NULL), "light").cpu_ns, 110 * MS);

    OK(lark_profiler_clear());
    for (int i = 0; i < 100; i++)
        pthread_join(spawn(burn_unregistered, &(double){0.002}), NULL);
    OK(lark_profiler_stop());
    BETWEEN(190 * MS, status_now().totals.cpu_ns, 280 * MS);

    OK(START(.threads = LARK_REGISTERED_THREADS));
    pthread_join(spawn(burn_unregistered, &(double){0.1}), NULL);
    OK(lark_profiler_stop());
    CHECK(status_now().totals.cpu_ns < 20 * MS);
}

/* At this period our threads use a good share of a CPU. */
static void own_time(void)
{
    double before = cpu_now();
    OK(START(.trigger = LARK_INTERRUPTER, .threads = LARK_ALL_THREADS, .period_ns = 50 * US));
    heavy();
    OK(lark_profiler_stop());
    double used_ns = (cpu_now() - before) * 1e9;
    BETWEEN(0.9 * used_ns, status_now().totals.cpu_ns, used_ns + 2 * MS);
    OK(lark_profiler_write("own.pb.gz"));
}

static atomic_bool is_done;

static void *stay_deep(void *unused)
{
    OK(lark_thread_register());
    while (!is_done)
        recurse(500, 1);
    return unused;
}

/* Stays until more than the region can hold has been written. */
static int dawdle(void *unused, const struct lark_sample *sample)
{
    (void)unused;
    (void)sample;
    for (int64_t goal = status_now().totals.samples + 1200; status_now().totals.samples < goal;)
        usleep(100000);
    lark_snapshot_free(snapshot_of(NULL));
    CHECK(status_now().lost_samples == 0);
    OK(lark_profiler_clear());
    OK(lark_profiler_stop());
    OK(lark_profiler_start(NULL));
    return 1;
}

static void slow_visitor(void)
{
    OK(START(.trigger = LARK_INTERRUPTER));
    burn_samples(1);
    OK(lark_thread_disable_profiling());
    pthread_t thread = spawn(stay_deep, NULL);
    lark_snapshot *snapshot = snapshot_of(NULL);
    CHECK(lark_snapshot_visit(snapshot, dawdle, NULL) == 1);
    is_done = true;
    pthread_join(thread, NULL);
    lark_snapshot_free(snapshot);
}

static void memory_and_file(void)
{
    void *bytes;
    size_t size;
    OK(lark_profiler_start(NULL));
    heavy();
    OK(lark_profiler_clear());
    light();
    OK(lark_profiler_write_memory(&bytes, &size));
    FILE *file = fopen("memory.pb.gz", "w");
    CHECK(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0);
    free(bytes);
    OK(lark_profiler_write("a f\xc3\xafle.pb.gz"));
}

SCENES(SCENE(trees), SCENE(filters), SCENE(names), SCENE(bounded_history), SCENE(changes),
       SCENE(strangers), SCENE(own_time), SCENE(slow_visitor), SCENE(memory_and_file))
