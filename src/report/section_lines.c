/* The costliest source lines, and the source of one function with its costs. */
#include "report/section.h"
#include "report/source_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#define NO_LINES "No sample has a source line: build with -g, or install the debug symbols."

enum { CONTEXT_LINES = 2 };

struct listing {
    const struct profile *profile;
    struct table table;
    struct source_file source;
    bool keeps_indents;
    size_t missing; /* lines with a cost and no text */
};

static const struct table_column hot_columns[] = {
    {"Self", "self", TABLE_COST},   {"Total", "total", TABLE_COST},
    {"Line", NULL, TABLE_PLACE},    {"Function", "name", TABLE_NAME},
    {"Source", "text", TABLE_TEXT}, {NULL, "file", TABLE_PLACE},
    {NULL, "line", TABLE_COUNT},    {0},
};

static const struct table_column list_columns[] = {
    {"Self", "self", TABLE_COST},   {"Total", "total", TABLE_COST},
    {"Line", NULL, TABLE_PLACE},    {NULL, "name", TABLE_NAME},
    {"Source", "text", TABLE_TEXT}, {NULL, "file", TABLE_PLACE},
    {NULL, "line", TABLE_COUNT},    {0},
};

static struct listing start_listing(const struct report *report, const struct table_column *columns,
                                    cost_list *costs, enum costs_order order)
{
    struct listing listing = {
        .profile = report->profile,
        .table = section_table(report, columns),
        .source.folder = report->request->source_folder,
        .keeps_indents = order == COSTS_BY_PLACE,
    };
    listing.table.failed = !costs_by_line(report->profile, report->type, costs);
    costs_sort(costs, report->profile, order);
    return listing;
}

static void add_line(struct listing *listing, const struct cost *cost)
{
    const char *file = section_file(listing->profile, cost);
    const char *text = source_file_line(&listing->source, file, cost->number);
    if (!text && cost->total.value == 0)
        return;
    listing->missing += !text;
    if (text && !listing->keeps_indents)
        text += strspn(text, " ");
    char place[NAME_MAX + sizeof ":4294967295"];
    snprintf(place, sizeof place, "%.*s:%" PRId64, NAME_MAX, file ? basename(file) : "?",
             cost->number);
    table_add_row(&listing->table, (struct table_cell[]){
                                       {.number = cost->self.value},
                                       {.number = cost->total.value},
                                       {.text = place},
                                       {.text = profile_text(listing->profile, cost->name)},
                                       {.text = text},
                                       {.text = file},
                                       {.number = cost->number},
                                   });
}

static bool show_listing(struct report *report, const char *key, struct listing *listing,
                         size_t left_out, const char *title, const char *name)
{
    source_file_free(&listing->source);
    if (listing->table.cells.count == 0)
        return section_show(report, key, &listing->table, 0, NO_LINES);
    return section_show(report, key, &listing->table, left_out, "%s%s%s", title, name,
                        listing->missing ? " (some sources were not found; see --source-dir)" : "");
}

bool section_lines(struct report *report, const char *subject)
{
    (void)subject;
    cost_list costs = {0};
    struct listing listing = start_listing(report, hot_columns, &costs, report->request->order);
    size_t shown = section_limit(report, costs.count);
    for (size_t i = 0; i < shown; i++)
        add_line(&listing, &costs.items[i]);
    free(costs.items);
    return show_listing(report, "lines", &listing, costs.count - shown, "Lines", "");
}

/* Adds the lines from `first` up to but not `end`, of the function and file of `near`. */
static void add_context(struct listing *listing, const struct cost *near, int64_t first,
                        int64_t end)
{
    for (int64_t line = first; line < end; line++)
        add_line(listing,
                 &(struct cost){.name = near->name, .function = near->function, .number = line});
}

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static bool show_source(struct report *report, const struct cost *function)
{
    const struct profile *profile = report->profile;
    cost_list costs = {0};
    struct listing listing = start_listing(report, list_columns, &costs, COSTS_BY_PLACE);
    size_t count = 0;
    for (size_t i = 0; i < costs.count; i++)
        if (costs.items[i].name == function->name)
            costs.items[count++] = costs.items[i];

    int64_t unshown = 1; /* the first line of this file that is not in the table yet */
    for (size_t i = 0; i < count; i++) {
        const struct cost *cost = &costs.items[i];
        bool file_goes_on =
            i + 1 < count && section_file(profile, cost + 1) == section_file(profile, cost);
        int64_t end =
            lesser(cost->number + 1 + CONTEXT_LINES, file_goes_on ? cost[1].number : INT64_MAX);
        add_context(&listing, cost, cost->number - lesser(CONTEXT_LINES, cost->number - unshown),
                    cost->number);
        add_line(&listing, cost);
        add_context(&listing, cost, cost->number + 1, end);
        unshown = file_goes_on ? end : 1;
    }
    free(costs.items);
    return show_listing(report, "list", &listing, 0, "Source of ",
                        profile_text(profile, function->name));
}

bool section_list(struct report *report, const char *subject)
{
    return section_visit_functions(report, "list", subject, show_source);
}
