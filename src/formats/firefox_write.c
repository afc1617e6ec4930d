/* Version 47 of the processed format, which the viewer upgrades as it loads. Each thread has its
 * own tables, and a table is an object of equally long columns. */
#include "formats/export.h"

#include "base/clock.h"
#include "base/macros.h"
#include "formats/json.h"
#include "formats/threads.h"
#include "profile/call_tree.h"
#include "profile/frames.h"

#include <inttypes.h>
#include <stdlib.h>

enum { GECKO_VERSION = 27, PROCESSED_VERSION = 47 };

/* The fields of a frame are its key in a pool, whose ids count from 1 where the tables count from
 * 0.
 */
struct frame_key {
    uint32_t function; /* in `functions` */
    uint32_t line;
    uint32_t inline_depth;
};

struct thread_writer {
    const struct profile *profile;
    struct pool functions; /* of the profile's ids */
    struct pool frames;
    struct call_tree stacks;
    frame_list stack;
};

/* The milliseconds in one unit of a time, or 0 for any other unit. */
static double milliseconds_in(const char *unit)
{
    static const struct {
        const char *unit;
        double ms;
    } times[] = {
        {"nanoseconds", 1e-6}, {"microseconds", 1e-3}, {"milliseconds", 1}, {"seconds", 1e3}};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (strcmp(unit, times[i].unit) == 0)
            return times[i].ms;
    return 0;
}

static double interval_ms(const struct profile *profile)
{
    double ms =
        (double)profile->period * milliseconds_in(profile_text(profile, profile->period_type.unit));
    return ms > 0 ? ms : 1;
}

/* Makes a table from the names of its columns, which end with NULL, and an array of rows, which it
 * releases. */
static json_t *table_of(const char *const *names, json_t *rows)
{
    json_t *table = json_pack("{sI}", "length", (json_int_t)json_array_size(rows));
    bool ok = rows != NULL;
    for (size_t i = 0; ok && names[i]; i++) {
        json_t *column = json_array();
        for (size_t row = 0; ok && row < json_array_size(rows); row++)
            ok = json_array_append(column, json_array_get(json_array_get(rows, row), i)) == 0;
        ok &= json_object_set_new(table, names[i], column) == 0;
    }
    json_decref(rows);
    return json_if(ok, table);
}

#define TABLE(rows, ...) table_of((const char *const[]){__VA_ARGS__, NULL}, rows)

/* The position in a table of an id that counts from 1. */
static json_t *position_of(uint32_t id)
{
    return id ? json_integer(id - 1) : json_null();
}

static json_t *line_of(uint32_t line)
{
    return line ? json_integer(line) : json_null();
}

static json_t *add_stack(struct thread_writer *writer, uint32_t stack)
{
    if (!frames_from_root(writer->profile, stack, &writer->stack))
        return NULL;
    uint32_t node = 0;
    struct frame_key key = {0};
    for (size_t i = 0; i < writer->stack.count; i++) {
        const struct frame *frame = &writer->stack.items[i];
        key.function = pool_add(&writer->functions, &frame->line.function, sizeof(uint32_t));
        key.line = frame->line.line;
        key.inline_depth = frame->inlined ? key.inline_depth + 1 : 0;
        node = call_tree_child(&writer->stacks, node, pool_add(&writer->frames, &key, sizeof key));
    }
    bool failed = writer->functions.failed || writer->frames.failed || writer->stacks.failed;
    return failed ? NULL : position_of(node);
}

/* Rows with no time of their own are laid end to end. */
static json_t *sample_table(struct thread_writer *writer, const struct thread_rows *thread)
{
    const struct profile *profile = writer->profile;
    const char *unit = profile_type_unit(profile, profile->default_type);
    double unit_ms = milliseconds_in(unit);
    bool has_times = thread->row_count > 0 &&
                     profile->rows.items[thread->rows[thread->row_count - 1]].time_ns >= 0;
    json_t *rows = json_array();
    double elapsed_ms = 0;
    for (size_t i = 0; rows && i < thread->row_count; i++) {
        struct profile_row row = profile->rows.items[thread->rows[i]];
        int64_t value = profile_values(profile, thread->rows[i])[profile->default_type];
        double time_ms = row.time_ns > 0 ? (double)row.time_ns / NS_PER_MS : 0;
        json_t *sample =
            json_pack("[ofo]", add_stack(writer, row.stack), has_times ? time_ms : elapsed_ms,
                      unit_ms > 0 ? json_real((double)value * unit_ms) : json_integer(value));
        rows = json_if(json_push(rows, sample), rows);
        elapsed_ms += unit_ms > 0 ? (double)value * unit_ms : interval_ms(profile);
    }
    const char *other_weight = strcmp(unit, "bytes") == 0 ? "bytes" : "samples";
    json_t *table = TABLE(rows, "stack", "time", "weight");
    json_t *weight_type = json_string(unit_ms > 0 ? "tracing-ms" : other_weight);
    return json_if(json_object_set_new(table, "weightType", weight_type) == 0, table);
}

/* This one can have millions of rows, so it is built by columns. */
static json_t *stack_table(const struct call_tree *stacks)
{
    json_t *prefixes = json_array();
    json_t *frames = json_array();
    json_t *zeros = json_array();
    json_t *zero = json_integer(0);
    bool ok = true;
    for (size_t id = 1; ok && id < stacks->nodes.count; id++)
        ok = json_push(prefixes, position_of(stacks->nodes.items[id].parent)) &&
             json_push(frames, position_of(stacks->nodes.items[id].key)) &&
             json_push(zeros, json_incref(zero));
    json_decref(zero);
    return json_if(ok, json_pack("{sI so so sO so}", "length", (json_int_t)json_array_size(frames),
                                 "prefix", prefixes, "frame", frames, "category", zeros,
                                 "subcategory", zeros));
}

static json_t *frame_table(const struct pool *frames)
{
    json_t *rows = json_array();
    for (uint32_t id = 1; rows && id <= frames->entries.count; id++) {
        const struct frame_key *frame = pool_bytes(frames, id);
        json_t *row = json_pack("[ooi iiii nnn]", position_of(frame->function),
                                line_of(frame->line), (int)frame->inline_depth, -1, 0, 0, 0);
        rows = json_if(json_push(rows, row), rows);
    }
    return TABLE(rows, "func", "line", "inlineDepth", "address", "category", "subcategory",
                 "innerWindowID", "nativeSymbol", "implementation", "column");
}

static json_t *add_string(json_t *strings, const struct profile *profile, uint32_t string)
{
    if (!json_push(strings, json_string(profile_text(profile, string))))
        return NULL;
    return position_of((uint32_t)json_array_size(strings));
}

static json_t *function_table(const struct thread_writer *writer, json_t *strings)
{
    const struct profile *profile = writer->profile;
    json_t *rows = json_array();
    for (uint32_t id = 1; rows && id <= writer->functions.entries.count; id++) {
        const uint32_t *own_id = pool_bytes(&writer->functions, id);
        const struct profile_function *function = &profile->functions.items[*own_id];
        json_t *name = add_string(strings, profile, function->name);
        json_t *file = function->file ? add_string(strings, profile, function->file) : json_null();
        json_t *row =
            json_pack("[ooo bb in]", name, file, line_of(function->first_line), false, false, -1);
        rows = json_if(json_push(rows, row), rows);
    }
    return TABLE(rows, "name", "fileName", "lineNumber", "isJS", "relevantForJS", "resource",
                 "columnNumber");
}

static json_t *thread_tables(const struct profile *profile, const struct thread_rows *thread)
{
    struct thread_writer writer = {.profile = profile};
    json_t *strings = json_array();
    json_t *samples = sample_table(&writer, thread); /* first: it finds what the others list */
    json_t *tables = json_pack(
        "{so so so so so so so so}", "samples", samples, "stackTable", stack_table(&writer.stacks),
        "frameTable", frame_table(&writer.frames), "funcTable", function_table(&writer, strings),
        "stringArray", strings, "resourceTable", TABLE(json_array(), "lib", "name", "host", "type"),
        "nativeSymbols", TABLE(json_array(), "libIndex", "address", "name", "functionSize"),
        "markers",
        TABLE(json_array(), "name", "startTime", "endTime", "phase", "category", "data"));
    pool_free(&writer.functions);
    pool_free(&writer.frames);
    call_tree_free(&writer.stacks);
    free(writer.stack.items);
    return tables;
}

/* The viewer wants each tid once, but a thread that changed its name is two threads here. */
static json_t *thread_id(const struct threads *threads, size_t index)
{
    const struct thread_rows *thread = &threads->list.items[index];
    bool repeats = index > 0 && (thread->tid == 0 || thread->tid == thread[-1].tid);
    return repeats ? json_sprintf("%" PRId64 ".%zu", thread->tid, index)
                   : json_integer(thread->tid);
}

static json_t *thread_json(const struct profile *profile, const struct threads *threads,
                           size_t index)
{
    const struct thread_rows *thread = &threads->list.items[index];
    bool is_main = thread->tid == thread->pid && (index == 0 || thread[-1].pid != thread->pid);
    json_t *object =
        json_pack("{ss ss* ss sb so so si sn si sn s[]}", "name",
                  *thread->name ? thread->name : profile_type_name(profile, profile->default_type),
                  "processName", *thread->process ? thread->process : NULL, "processType",
                  "default", "isMainThread", is_main, "pid", json_sprintf("%" PRId64, thread->pid),
                  "tid", thread_id(threads, index), "processStartupTime", 0, "processShutdownTime",
                  "registerTime", 0, "unregisterTime", "pausedRanges");
    return json_if(json_object_update_new(object, thread_tables(profile, thread)) == 0, object);
}

/* Unless it is `symbolicated`, the viewer sends addresses to Mozilla's symbol server. */
static json_t *meta_json(const struct profile *profile, const char *title)
{
    return json_pack("{si si sf sf si so si sb s[{ss ss s[s]}] s[]}", "version", GECKO_VERSION,
                     "preprocessedProfileVersion", PROCESSED_VERSION, "interval",
                     interval_ms(profile), "startTime", (double)profile->start_unix_ns / NS_PER_MS,
                     "processType", 0, "product", json_of_text(title), "stackwalk", 1,
                     "symbolicated", true, "categories", "name", "Other", "color", "grey",
                     "subcategories", "Other", "markerSchema");
}

bool firefox_write(FILE *out, const struct profile *profile, const char *title)
{
    struct threads threads;
    json_t *list = json_array();
    bool ok = threads_group(profile, &threads);
    for (size_t i = 0; ok && i < threads.list.count; i++)
        ok = json_push(list, thread_json(profile, &threads, i));
    threads_free(&threads);
    return json_finish(out,
                       json_pack("{so s[] so}", "meta", meta_json(profile, title), "libs",
                                 "threads", json_if(ok, list)),
                       JSON_COMPACT);
}
