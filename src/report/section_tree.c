/* Call trees. A function is indented only where the tree forks, so that deep stacks stay legible:
 * a line with no mark of its own belongs to the line above it. */
#include "profile/call_tree.h"
#include "report/section.h"

#include <stdlib.h>

enum { STEP = 3, MAX_INDENTS = 40 };

static const struct table_column top_down_columns[] = {
    {"Total", "total", TABLE_COST},
    {"Self", "self", TABLE_COST},
    {"Function", "name", TABLE_NAME},
    {NULL, "depth", TABLE_COUNT},
    {0},
};

static const struct table_column bottom_up_columns[] = {
    {"Total", "total", TABLE_COST},
    {"Function", "name", TABLE_NAME},
    {NULL, "depth", TABLE_COUNT},
    {0},
};

/* A node that waits to be shown. */
struct visit {
    uint32_t node;
    uint32_t depth;
    uint32_t indents; /* of its parent */
    bool is_first, is_last;
};

struct outline {
    const struct profile *profile;
    struct call_tree tree;
    struct table table;
    ARRAY(uint32_t) shown; /* by parent, and then the costliest first */
    ARRAY(struct visit) pending;
    char guide[(MAX_INDENTS + 1) * STEP + 1];
};

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct outline *outline = context;
    const struct call_node *a = &outline->tree.nodes.items[*(const uint32_t *)left];
    const struct call_node *b = &outline->tree.nodes.items[*(const uint32_t *)right];
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    if (llabs(a->total) != llabs(b->total))
        return llabs(a->total) > llabs(b->total) ? -1 : 1;
    return strcmp(profile_text(outline->profile, a->key), profile_text(outline->profile, b->key));
}

static void choose_nodes(struct outline *outline, double min_percent)
{
    double least = (double)outline->table.whole * min_percent / 100;
    for (uint32_t id = 1; id < outline->tree.nodes.count; id++)
        if ((double)llabs(outline->tree.nodes.items[id].total) >= least)
            outline->table.failed |= !ARRAY_PUSH(&outline->shown, id);
    if (outline->shown.count > 1)
        qsort_r(outline->shown.items, outline->shown.count, sizeof *outline->shown.items,
                compare_nodes, outline);
}

/* The first position in `shown` of a node whose parent is `parent` or later. */
static size_t find_children(const struct outline *outline, uint32_t parent)
{
    size_t low = 0;
    size_t high = outline->shown.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (outline->tree.nodes.items[outline->shown.items[middle]].parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void push_children(struct outline *outline, uint32_t parent, uint32_t depth,
                          uint32_t indents)
{
    size_t first = find_children(outline, parent);
    size_t end = find_children(outline, parent + 1);
    for (size_t i = end; i-- > first;) {
        struct visit visit = {outline->shown.items[i], depth, indents, i == first, i + 1 == end};
        outline->table.failed |= !ARRAY_PUSH(&outline->pending, visit);
    }
}

static void show_node(struct outline *outline, struct visit visit)
{
    const struct call_node *node = &outline->tree.nodes.items[visit.node];
    bool forks = !visit.is_first || !visit.is_last;
    char *mark = outline->guide + visit.indents * STEP;
    *mark = '\0';
    if (forks)
        memcpy(mark, visit.is_last ? "`- " : "|- ", STEP + 1);

    struct table_cell total = {.number = node->total};
    struct table_cell name = {.text = profile_text(outline->profile, node->key),
                              .guide = outline->guide};
    struct table_cell depth = {.number = visit.depth};
    table_add_row(&outline->table,
                  outline->table.columns == top_down_columns
                      ? (struct table_cell[]){total, {.number = node->self}, name, depth}
                      : (struct table_cell[]){total, name, depth});

    memcpy(mark, visit.is_last ? "   " : "|  ", STEP + 1);
    push_children(outline, visit.node, visit.depth + 1,
                  visit.indents + (forks && visit.indents < MAX_INDENTS));
}

static bool show_tree(struct report *report, bool bottom_up)
{
    struct outline outline = {
        .profile = report->profile,
        .table = section_table(report, bottom_up ? bottom_up_columns : top_down_columns),
    };
    outline.table.failed =
        !call_tree_build(&outline.tree, report->profile, report->type,
                         CALL_TREE_FOLD_RECURSION | (bottom_up ? CALL_TREE_BOTTOM_UP : 0));
    choose_nodes(&outline, report->request->min_percent);
    push_children(&outline, 0, 0, 0);
    while (outline.pending.count > 0)
        show_node(&outline, outline.pending.items[--outline.pending.count]);

    char cut[64] = "";
    if (outline.shown.count + 1 < outline.tree.nodes.count)
        snprintf(cut, sizeof cut, ", down to %g%% (--min-percent)", report->request->min_percent);
    call_tree_free(&outline.tree);
    free(outline.shown.items);
    free(outline.pending.items);
    return section_show(report, bottom_up ? "bottom_up" : "tree", &outline.table, 0, "%s%s",
                        bottom_up ? "Functions above their callers" : "Call tree", cut);
}

bool section_tree(struct report *report, const char *subject)
{
    (void)subject;
    return show_tree(report, false);
}

bool section_bottom_up(struct report *report, const char *subject)
{
    (void)subject;
    return show_tree(report, true);
}
