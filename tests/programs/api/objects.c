/* A runtime's heap, reported through the API while it profiles itself, and checked against the
 * truth through each way of reading. The objects are only addresses. Writes objects.pb.gz. */
#include "support/program.h"

#include <errno.h>
#include <pthread.h>
#include <stacklark_profile.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1000, SIZE = 32, HEAP = 0x100000, OTHER_HEAP = 0x900000, INTERVAL = 4096 };

static lark_class node, string;

static const void *at(uintptr_t heap, uintptr_t index)
{
    return (const void *)(heap + index * SIZE);
}

static int start(uint64_t interval_bytes)
{
    struct lark_profiler_options options = {.size = sizeof options};
    options.alloc_interval_bytes = interval_bytes;
    options.history_samples = LARK_MAX_HISTORY;
    return lark_profiler_start(&options);
}

static struct lark_values totals(void)
{
    struct lark_profiler_status status = {.size = sizeof status};
    CHECK(lark_profiler_get_status(&status) == 0);
    return status.totals;
}

__attribute__((noinline)) static void make(uintptr_t heap, int count, lark_class class)
{
    for (int i = 0; i < count; i++)
        CHECK(lark_object_allocated(at(heap, i), SIZE, class) == 0);
}

static int count_object(void *count, const struct lark_sample *sample)
{
    CHECK(strcmp(sample->frames[0]->function, "make") == 0);
    CHECK(strcmp(sample->frames[sample->frame_count - 1]->function, "_start") == 0);
    *(int64_t *)count += sample->values.inuse_objects;
    return 0;
}

static int64_t live(const char *class)
{
    struct lark_query query = {
        .size = sizeof query, .label_key = "class", .label_value = class, .live_heap = 1};
    lark_snapshot *snapshot;
    int64_t count = 0;
    CHECK(lark_snapshot_take(&query, &snapshot) == 0);
    CHECK(lark_snapshot_visit(snapshot, count_object, &count) == 0);
    lark_snapshot_free(snapshot);
    return count;
}

static int add_counter(void *bytes, const struct lark_tag_counter *counter)
{
    *(int64_t *)bytes += counter->values.inuse_bytes;
    return 0;
}

/* Keeps every second object, and slides it to where another was. */
static const void *compact(void *calls, const void *object)
{
    uintptr_t index = ((uintptr_t)object - HEAP) / SIZE;
    ++*(int *)calls;
    return index % 2 ? NULL : at(HEAP, index / 2);
}

static void misuse(void)
{
    CHECK(lark_class_intern(NULL) == 0 && lark_class_intern("") == 0);
    CHECK(lark_class_set_traced(0, 1) == -EINVAL && lark_class_set_traced(~0U, 1) == -EINVAL);
    CHECK(lark_object_allocated(NULL, SIZE, node) == -EINVAL);
    CHECK(lark_object_allocated(at(HEAP, 0), SIZE, ~0U) == -EINVAL);
    CHECK(lark_object_allocated(at(HEAP, 0), SIZE_MAX, node) == -EINVAL);
    CHECK(lark_object_freed(NULL) == -EINVAL);
    CHECK(lark_object_moved(NULL, at(HEAP, 0)) == -EINVAL);
    CHECK(lark_object_moved(at(HEAP, 0), NULL) == -EINVAL);
    CHECK(lark_objects_sweep(NULL, SIZE_MAX, NULL, NULL) == -EINVAL);
}

static void traced_classes(void)
{
    CHECK(start(LARK_TRACED_CLASSES_ONLY) == 0);
    make(HEAP, COUNT, node);
    make(OTHER_HEAP, COUNT, string);
    misuse();
    CHECK(totals().alloc_objects == COUNT && totals().inuse_bytes == COUNT * SIZE);
    CHECK(live("Node") == COUNT && live("String") == 0);

    CHECK(lark_class_set_traced(string, 1) == 0);
    make(OTHER_HEAP, 10, string);
    CHECK(lark_class_set_traced(string, 0) == 0);
    int calls = 0;
    CHECK(lark_objects_sweep(at(HEAP, 0), COUNT * SIZE, compact, &calls) == 0);
    CHECK(calls == COUNT && live("Node") == COUNT / 2 && live("String") == 10);

    /* The survivors are at their new addresses, and only there. */
    for (int i = COUNT / 2; i < COUNT; i++)
        lark_object_freed(at(HEAP, i));
    CHECK(live("Node") == COUNT / 2);
    for (int i = 0; i < 100; i++)
        lark_object_freed(at(HEAP, i));
    CHECK(live("Node") == COUNT / 2 - 100);

    /* What is moved over, or allocated over, is dead. */
    lark_object_moved(at(OTHER_HEAP, 0), at(HEAP, 100));
    lark_object_moved(at(OTHER_HEAP, 1), at(OTHER_HEAP, 1));
    lark_object_freed(at(OTHER_HEAP, 0));
    make(HEAP + 101 * SIZE, 1, node);
    CHECK(live("Node") == COUNT / 2 - 101 && live("String") == 10);
    lark_object_freed(at(HEAP, 100));

    lark_thread_disable_profiling();
    make(HEAP, 1, node);
    lark_thread_enable_profiling();
    CHECK(totals().alloc_objects == COUNT + 11);

    const int64_t rest = COUNT / 2 - 101 + 9;
    CHECK(lark_profiler_write("objects.pb.gz") == 0 && lark_profiler_clear() == 0);
    CHECK(totals().alloc_objects == 0 && totals().inuse_objects == rest);
    CHECK(lark_profiler_write("cleared.pb.gz") == 0 && lark_profiler_stop() == 0);
    lark_object_freed(at(HEAP, 200));
    int64_t bytes = 0;
    CHECK(lark_profiler_visit_counters(0, add_counter, &bytes) == 0 && bytes == rest * SIZE);
    CHECK(totals().inuse_objects == rest && live("String") == 9);
    CHECK(lark_profiler_write("stopped.pb.gz") == 0);
}

static void sampled_by_bytes(void)
{
    const int count = 100 * COUNT;
    CHECK(start(INTERVAL) == 0);
    make(OTHER_HEAP, count, string);
    CHECK(labs(totals().alloc_bytes - count * SIZE) <= INTERVAL);
    for (int i = 0; i < count / 2; i++)
        lark_object_freed(at(OTHER_HEAP, i));
    CHECK(labs(live("String") - count / 2) <= 2 * INTERVAL / SIZE && live("Node") == 0);
    CHECK(lark_profiler_stop() == 0);

    CHECK(lark_profiler_start(NULL) == 0);
    make(HEAP, COUNT, node);
    CHECK(totals().alloc_objects == 0 && lark_profiler_stop() == 0);
}

static atomic_bool is_over;

static void *churn(void *heap)
{
    while (!is_over) {
        CHECK(lark_object_allocated(heap, SIZE, node) == 0);
        CHECK(lark_object_moved(heap, at((uintptr_t)heap, 1)) == 0);
        CHECK(lark_object_freed(at((uintptr_t)heap, 1)) == 0);
        usleep(10);
    }
    return NULL;
}

static void restarts_under_threads(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, (void *)at(HEAP, 2 * i)) == 0);
    for (int round = 0; round < 20; round++) {
        CHECK(start(INTERVAL) == 0);
        while (totals().alloc_objects < 50)
            usleep(200);
        CHECK(lark_profiler_stop() == 0 && totals().inuse_objects <= 3);
    }
    is_over = true;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Far more than the buffer holds, with no pause. */
static void traced_burst(void)
{
    enum { BURST = 200000 };
    CHECK(start(LARK_TRACED_CLASSES_ONLY) == 0);
    for (int i = 0; i < BURST / COUNT; i++)
        make(HEAP, COUNT, node);
    struct lark_query query = {.size = sizeof query, .label_key = "class", .label_value = "Node"};
    lark_snapshot *snapshot;
    const struct lark_node *root;
    CHECK(lark_snapshot_take(&query, &snapshot) == 0);
    CHECK(lark_snapshot_tree(snapshot, LARK_FLAT, NULL, &root) == 0);
    CHECK(root->inclusive.alloc_objects == BURST);
    lark_snapshot_free(snapshot);
    CHECK(lark_profiler_stop() == 0);
}

int main(void)
{
    node = lark_class_intern("Node");
    string = lark_class_intern("String");
    CHECK(node && node == lark_class_intern("Node") && lark_class_set_traced(node, 1) == 0);
    misuse();
    make(HEAP, COUNT, node);
    int error = start((UINT64_C(1) << 30) + 1);
    CHECK(error == -EINVAL);
    if (!getenv("STACKLARK_SESSION")) {
        traced_classes();
        traced_burst();
        sampled_by_bytes();
        restarts_under_threads();
    }
    puts("ok");
}
