/* What one process image has said in its journal: tags, functions and generated code. */
#pragma once

#include "support/pool.h"
#include "symbols/code_map.h"

struct journal_name {
    uint64_t key;
    uint32_t name; /* in `texts` */
    uint32_t file; /* likewise */
    uint32_t first_line;
};

/* A zeroed journal is empty. */
struct journal {
    struct code_map *code;  /* NULL until there is some */
    uint64_t dropped_count; /* records that found no room; the caller may clear it */

    /* Private. */
    ARRAY(struct journal_name) names;
    struct index index;
    struct pool texts;
    size_t stored_bytes;
};

void journal_free(struct journal *journal);

/* Checks a record and takes it in. False if it is corrupt. */
bool journal_apply(struct journal *journal, const struct record_head *record);

/* NULL if the tag has no name. */
const char *journal_tag(const struct journal *journal, uint64_t tag);

/* One that has not been named gets a name that says so. */
struct source_frame journal_function(const struct journal *journal, uint32_t function,
                                     uint32_t line);
