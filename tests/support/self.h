/* What the programs that profile themselves have in common. Each holds a table of scenes. */
#pragma once

#include "program.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stacklark_profile.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define NAMED __attribute__((noinline))

#define OK(call) CHECK((call) == 0)

/* Fails, with the figures, unless `value` lies between the bounds. */
#define BETWEEN(low, value, high) check_between(__LINE__, #value, low, (double)(value), high)

#define START(...)                                       \
    lark_profiler_start(&(struct lark_profiler_options){ \
        .size = sizeof(struct lark_profiler_options), __VA_ARGS__})
#define SNAPSHOT(...) \
    snapshot_of(&(struct lark_query){.size = sizeof(struct lark_query), __VA_ARGS__})

/* Defines main(), which runs the scene that its first argument names. */
#define SCENE(function)     \
    {                       \
#function, function \
    }
#define SCENES(...)                                              \
    int main(int argc, char **argv)                              \
    {                                                            \
        static const struct scene scenes[] = {__VA_ARGS__, {0}}; \
        return play(scenes, argc > 1 ? argv[1] : "");            \
    }

struct scene {
    const char *name;
    void (*run)(void);
};

static inline int play(const struct scene *scene, const char *name)
{
    while (scene->name && strcmp(scene->name, name) != 0)
        scene++;
    if (!scene->name)
        fail("no scene %s", name);
    scene->run();
    return 0;
}

static inline void check_between(int line, const char *text, double low, double value, double high)
{
    if (!(value >= low && value <= high))
        fail("line %d: %s is %g, not from %g to %g", line, text, value, low, high);
}

static inline struct lark_profiler_status status_now(void)
{
    struct lark_profiler_status status = {.size = sizeof status};
    OK(lark_profiler_get_status(&status));
    return status;
}

static inline lark_snapshot *snapshot_of(const struct lark_query *query)
{
    lark_snapshot *snapshot;
    OK(lark_snapshot_take(query, &snapshot));
    return snapshot;
}

static inline const struct lark_node *tree_of(lark_snapshot *snapshot, lark_tree_shape shape,
                                              const char *labels)
{
    const struct lark_node *root;
    OK(lark_snapshot_tree(snapshot, shape, labels, &root));
    return root;
}

/* An empty node if there is no such child. */
static inline const struct lark_node *child_of(const struct lark_node *node, const char *name)
{
    static const struct lark_node none;
    for (node = node->first_child; node; node = node->next_sibling)
        if (strcmp(node->name, name) == 0)
            return node;
    return &none;
}

/* The samples under a function, or all if it is NULL. Frees the snapshot. */
static inline struct lark_values total_under(lark_snapshot *snapshot, const char *function)
{
    const struct lark_node *root = tree_of(snapshot, LARK_FLAT, NULL);
    struct lark_values values = (function ? child_of(root, function) : root)->inclusive;
    lark_snapshot_free(snapshot);
    return values;
}

/* Computes until the run has at least that many more samples. */
__attribute__((always_inline)) static inline void burn_samples(int64_t count)
{
    for (int64_t goal = status_now().totals.samples + count; status_now().totals.samples < goal;)
        burn_cpu(0.004);
}

static inline pthread_t spawn(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, routine, argument));
    return thread;
}

static inline void expect_success_of(pid_t child)
{
    int status;
    while (waitpid(child, &status, 0) < 0)
        CHECK(errno == EINTR);
    BETWEEN(0, status, 0);
}

static inline int count_entries(const char *folder)
{
    int count = 0;
    DIR *listing = opendir(folder);
    CHECK(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}
