/* Writes the page's data: the JSON that model.js describes as PageData. Its bulk is columns of
 * numbers, which are streamed; Jansson encodes whatever holds text. */
#include "report/page/page.h"

#include "report/page/page_tree.h"
#include "report/page/template.h"
#include "report/terminal.h"
#include "report/warnings.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

enum { MAX_INPUTS = 2 };

/* A sample type of the page, as its index in each input. */
struct column {
    uint32_t types[MAX_INPUTS];
};

struct page {
    FILE *out;
    struct page_input inputs[MAX_INPUTS];
    size_t input_count;
    struct column columns[PROFILE_MAX_TYPES];
    size_t column_count;
    struct page_tree tree;
    bool in_list; /* the next item needs a comma */
    bool failed;
};

/* Without "<", no text can end the script element that holds the data. */
static int put_without_markup(const char *json, size_t size, void *out)
{
    for (const char *bracket; (bracket = memchr(json, '<', size)); json = bracket + 1) {
        fwrite(json, 1, (size_t)(bracket - json), out);
        fputs("\\u003c", out);
        size -= (size_t)(bracket + 1 - json);
    }
    fwrite(json, 1, size, out);
    return 0;
}

/* Puts punctuation and keys. A list starts after it. */
static void put_syntax(struct page *page, const char *syntax)
{
    fputs(syntax, page->out);
    page->in_list = false;
}

static void start_item(struct page *page)
{
    if (page->in_list)
        fputc(',', page->out);
    page->in_list = true;
}

static void put_number(struct page *page, int64_t number)
{
    start_item(page);
    fprintf(page->out, "%" PRId64, number);
}

/* Takes over `value`, which is NULL if memory ran out. */
static void put_json(struct page *page, json_t *value)
{
    start_item(page);
    if (!value || json_dump_callback(value, put_without_markup, page->out, JSON_COMPACT) < 0)
        page->failed = true;
    json_decref(value);
}

/* JSON has no place for bytes that are not UTF-8, so they are spelled as on a terminal. */
static json_t *json_from_bytes(const char *bytes)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    terminal_put_text(stream, bytes);
    json_t *string = fclose(stream) == 0 ? json_string(text) : NULL;
    free(text);
    return string;
}

/* Takes over `item`. On a failure the array becomes NULL, and stays so. */
static void append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) < 0) {
        json_decref(*array);
        *array = NULL;
    }
}

static void append_warning(void *warnings, const char *text)
{
    append(warnings, json_from_bytes(text));
}

static void put_sources(struct page *page)
{
    put_syntax(page, "{\"sources\":[");
    for (size_t i = 0; i < page->input_count; i++) {
        const struct profile *profile = page->inputs[i].profile;
        json_t *warnings = json_array();
        warnings_visit(profile, append_warning, &warnings);
        put_json(page, json_pack("{so sI sI so}", "name", json_from_bytes(page->inputs[i].name),
                                 "durationNs", (json_int_t)profile->duration_ns, "rowCount",
                                 (json_int_t)profile->rows.count, "warnings", warnings));
    }
    put_syntax(page, "]");
}

/* What one sample weighs in a sample type, or 0 if the profile does not say. */
static int64_t sample_step(const struct profile *profile, uint32_t type)
{
    if (strcmp(profile_text(profile, profile->types[type].name), "samples") == 0)
        return 1;
    return profile->types[type].unit == profile->period_type.unit ? profile->period : 0;
}

static void put_types(struct page *page)
{
    size_t last = page->input_count - 1;
    const struct profile *profile = page->inputs[last].profile;
    size_t first_shown = 0;
    put_syntax(page, ",\"types\":[");
    for (size_t i = 0; i < page->column_count; i++) {
        const uint32_t *types = page->columns[i].types;
        struct profile_type type = profile->types[types[last]];
        int64_t step = sample_step(profile, types[last]);
        put_json(page, json_pack("{ss ss sI}", "name", profile_text(profile, type.name), "unit",
                                 profile_text(profile, type.unit), "step", (json_int_t)step));
        if (types[last] == page->inputs[last].type)
            first_shown = i;
    }
    fprintf(page->out, "],\"firstType\":%zu", first_shown);
}

static void put_functions(struct page *page)
{
    static const char *const kinds[] = {
        [PAGE_NATIVE] = "native", [PAGE_MANAGED] = "managed", [PAGE_MARK] = "mark"};

    put_syntax(page, ",\"functions\":[");
    for (size_t id = 0; id < page->tree.functions.count; id++) {
        struct page_function function = page->tree.functions.items[id];
        put_json(page, json_pack("{ss ss ss ss}", "name", function.name, "file", function.file,
                                 "module", function.module, "kind", kinds[function.kind]));
    }
    put_syntax(page, "]");
}

static void put_nodes(struct page *page)
{
    const struct page_node *nodes = page->tree.nodes.items;
    size_t count = page->tree.nodes.count;
    put_syntax(page, ",\"nodes\":{\"parent\":[");
    for (size_t id = 0; id < count; id++)
        put_number(page, nodes[id].parent);
    put_syntax(page, "],\"func\":[");
    for (size_t id = 0; id < count; id++)
        put_number(page, nodes[id].function);
    put_syntax(page, "],\"inlined\":[");
    for (size_t id = 0; id < count; id++)
        put_number(page, nodes[id].inlined);
    put_syntax(page, "]}");
}

static json_t *label_value(const struct profile *profile, struct profile_label label)
{
    if (label.text)
        return json_string(profile_text(profile, label.text));
    return json_sprintf("%" PRId64 "%s%s", label.number, label.unit ? " " : "",
                        profile_text(profile, label.unit));
}

static void put_label_set(struct page *page, const struct profile *profile, uint32_t set)
{
    size_t count;
    const struct profile_label *labels = profile_labels(profile, set, &count);
    json_t *pairs = json_array();
    for (size_t i = 0; i < count; i++)
        append(&pairs, json_pack("[so]", profile_text(profile, labels[i].key),
                                 label_value(profile, labels[i])));
    put_json(page, pairs);
}

/* One more than the largest id that a row has. */
static uint32_t count_label_sets(const struct profile *profile)
{
    uint32_t count = 0;
    for (size_t row = 0; row < profile->rows.count; row++)
        if (profile->rows.items[row].labels >= count)
            count = profile->rows.items[row].labels + 1;
    return count;
}

/* Puts each input's label sets, and for each row the place of its set among them all. */
static void put_labels(struct page *page)
{
    int64_t first_set[MAX_INPUTS + 1] = {0};
    put_syntax(page, ",\"labelSets\":[");
    for (size_t i = 0; i < page->input_count; i++) {
        uint32_t count = count_label_sets(page->inputs[i].profile);
        for (uint32_t set = 0; set < count; set++)
            put_label_set(page, page->inputs[i].profile, set);
        first_set[i + 1] = first_set[i] + count;
    }
    put_syntax(page, "],\"rowLabels\":[");
    for (size_t i = 0; i < page->input_count; i++)
        for (size_t row = 0; row < page->inputs[i].profile->rows.count; row++)
            put_number(page, first_set[i] + page->inputs[i].profile->rows.items[row].labels);
    put_syntax(page, "]");
}

static void put_rows(struct page *page)
{
    put_syntax(page, ",\"rowStacks\":[");
    for (size_t row = 0; row < page->tree.row_nodes.count; row++)
        put_number(page, page->tree.row_nodes.items[row]);
    put_syntax(page, "],\"rowTimesNs\":[");
    for (size_t i = 0; i < page->input_count; i++)
        for (size_t row = 0; row < page->inputs[i].profile->rows.count; row++)
            put_number(page, page->inputs[i].profile->rows.items[row].time_ns);
    put_syntax(page, "]");
}

static void put_values(struct page *page)
{
    put_syntax(page, ",\"values\":[");
    for (size_t column = 0; column < page->column_count; column++) {
        put_syntax(page, column == 0 ? "[" : ",[");
        for (size_t i = 0; i < page->input_count; i++) {
            const struct profile *profile = page->inputs[i].profile;
            for (size_t row = 0; row < profile->rows.count; row++)
                put_number(page, profile_values(profile, row)[page->columns[column].types[i]]);
        }
        put_syntax(page, "]");
    }
    put_syntax(page, "]}");
}

static int put_page(struct page *page)
{
    for (size_t i = 0; i < page->input_count && !page->failed; i++)
        page->failed = !page_tree_add(&page->tree, page->inputs[i].profile);
    if (!page->failed) {
        fputs(page_template_head, page->out);
        put_sources(page);
        put_types(page);
        put_functions(page);
        put_nodes(page);
        put_labels(page);
        put_rows(page);
        put_values(page);
        fputs(page_template_tail, page->out);
    }
    page_tree_free(&page->tree);
    return page->failed ? -ENOMEM : 0;
}

int page_write(FILE *out, struct page_input input)
{
    struct page page = {.out = out, .inputs = {input}, .input_count = 1};
    for (uint32_t type = 0; type < input.profile->type_count; type++)
        page.columns[page.column_count++] = (struct column){{type}};
    return put_page(&page);
}

/* The index of the type of `before` that is compared with a type of `after`, or -1. */
static int find_counterpart(struct page_input before, struct page_input after, uint32_t type)
{
    if (type == after.type)
        return (int)before.type;
    struct profile_type wanted = after.profile->types[type];
    int found = profile_find_type(before.profile, profile_text(after.profile, wanted.name));
    if (found < 0)
        return -1;
    const char *unit = profile_text(before.profile, before.profile->types[found].unit);
    return strcmp(unit, profile_text(after.profile, wanted.unit)) == 0 ? found : -1;
}

int page_write_comparison(FILE *out, struct page_input before, struct page_input after)
{
    struct page page = {.out = out, .inputs = {before, after}, .input_count = 2};
    for (uint32_t type = 0; type < after.profile->type_count; type++) {
        int counterpart = find_counterpart(before, after, type);
        if (counterpart >= 0)
            page.columns[page.column_count++] = (struct column){{(uint32_t)counterpart, type}};
    }
    return put_page(&page);
}
