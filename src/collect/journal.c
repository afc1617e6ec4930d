#include "collect/journal.h"

#include "base/hash.h"
#include "collect/check.h"

#include <stdlib.h>

/* What a program can make us keep for its names. */
enum { MAX_STORED_BYTES = 256 << 20, ENTRY_COST_BYTES = 64 };

/* Tags and functions share one table. */
static uint64_t tag_key(uint64_t tag)
{
    return tag << 1;
}

static uint64_t function_key(uint32_t function)
{
    return (uint64_t)function << 1 | 1;
}

void journal_free(struct journal *journal)
{
    if (journal->code)
        code_map_destroy(journal->code);
    free(journal->names.items);
    index_free(&journal->index);
    pool_free(&journal->texts);
}

static struct journal_name *find_name(const struct journal *journal, uint64_t key)
{
    INDEX_FOR_EACH(id, &journal->index, hash_mix(0, key)) {
        if (journal->names.items[id - 1].key == key)
            return &journal->names.items[id - 1];
    }
    return NULL;
}

static uint32_t store_text(struct journal *journal, const char *text)
{
    size_t known = journal->texts.entries.count;
    uint32_t id = pool_add_text(&journal->texts, text);
    if (id > known)
        journal->stored_bytes += pool_size(&journal->texts, id) + ENTRY_COST_BYTES;
    return id;
}

static bool store_name(struct journal *journal, uint64_t key, const char *name, const char *file,
                       uint32_t first_line)
{
    if (journal->stored_bytes > MAX_STORED_BYTES)
        return false;
    struct journal_name *entry = find_name(journal, key);
    if (!entry) {
        if (!ARRAY_RESERVE(&journal->names, 1) ||
            !index_add(&journal->index, hash_mix(0, key), (uint32_t)journal->names.count + 1))
            return false;
        entry = &journal->names.items[journal->names.count++];
        journal->stored_bytes += ENTRY_COST_BYTES;
    }
    *entry = (struct journal_name){key, store_text(journal, name), store_text(journal, file),
                                   first_line};
    return true;
}

const char *journal_tag(const struct journal *journal, uint64_t tag)
{
    const struct journal_name *entry = find_name(journal, tag_key(tag));
    return entry ? pool_bytes(&journal->texts, entry->name) : NULL;
}

struct source_frame journal_function(const struct journal *journal, uint32_t function,
                                     uint32_t line)
{
    const struct journal_name *found = find_name(journal, function_key(function));
    struct journal_name entry = found ? *found : (struct journal_name){0};
    const char *name = entry.name ? pool_bytes(&journal->texts, entry.name) : "[unnamed function]";
    return (struct source_frame){name, name, pool_bytes(&journal->texts, entry.file), line,
                                 entry.first_line};
}

static bool apply_tag(struct journal *journal, const struct record_head *head)
{
    const struct record_tag *record = (const struct record_tag *)head;
    if (!check_texts(head, offsetof(struct record_tag, name), 1) || record->tag >= RECORD_MAX_TAGS)
        return false;
    journal->dropped_count += !store_name(journal, tag_key(record->tag), record->name, NULL, 0);
    return true;
}

static bool apply_function(struct journal *journal, const struct record_head *head)
{
    const struct record_function *record = (const struct record_function *)head;
    if (!check_texts(head, offsetof(struct record_function, text), 2))
        return false;
    const char *file = record->text + strlen(record->text) + 1;
    journal->dropped_count += !store_name(journal, function_key(record->function), record->text,
                                          file, record->first_line);
    return true;
}

static struct code_scope scope_of(const struct journal *journal, struct code_inline call)
{
    struct source_frame frame = journal_function(journal, call.function, 0);
    return (struct code_scope){frame.function, frame.file, frame.first_line, call.call_line,
                               call.parent};
}

static bool store_code(struct journal *journal, const struct record_code *record)
{
    if (!journal->code)
        journal->code = code_map_create();
    size_t scope_count = (size_t)record->inline_count + 1;
    struct code_scope *scopes = journal->code ? malloc(scope_count * sizeof *scopes) : NULL;
    if (!scopes)
        return false;

    const struct code_line *lines = (const struct code_line *)(record + 1);
    const struct code_inline *inlines = (const struct code_inline *)(lines + record->line_count);
    scopes[0] = scope_of(journal, (struct code_inline){record->function, 0, CODE_NO_PARENT});
    for (size_t i = 1; i < scope_count; i++)
        scopes[i] = scope_of(journal, inlines[i - 1]);
    struct code_description description = {scopes, scope_count, lines, record->line_count};
    bool stored = code_map_add(journal->code, record->head.time_ns, record->start, record->size,
                               &description);
    free(scopes);
    return stored;
}

static bool apply_code(struct journal *journal, const struct record_head *head)
{
    const struct record_code *record = (const struct record_code *)head;
    if (record_bytes(head) < sizeof *record ||
        record_bytes(head) < sizeof *record + record->line_count * sizeof(struct code_line) +
                                 record->inline_count * sizeof(struct code_inline))
        return false;
    journal->dropped_count += !store_code(journal, record);
    return true;
}

static bool apply_code_change(struct journal *journal, const struct record_head *head)
{
    const struct record_code_change *record = (const struct record_code_change *)head;
    if (record_bytes(head) < sizeof *record)
        return false;
    if (journal->code && head->kind == RECORD_CODE_MOVE)
        code_map_move(journal->code, head->time_ns, record->start, record->new_start);
    else if (journal->code)
        code_map_retire(journal->code, head->time_ns, record->start);
    return true;
}

bool journal_apply(struct journal *journal, const struct record_head *record)
{
    switch (record->kind) {
    case RECORD_TAG:
        return apply_tag(journal, record);
    case RECORD_FUNCTION:
        return apply_function(journal, record);
    case RECORD_CODE:
        return apply_code(journal, record);
    case RECORD_CODE_MOVE:
    case RECORD_CODE_RETIRE:
        return apply_code_change(journal, record);
    default:
        return false;
    }
}
