/* The generated code that a runtime has registered. It lives in the program's own memory, where
 * handlers read it (capture/code_table.h), and an observer does for a blocked thread. */
#pragma once

#include "wire/record.h"

#include <stacklark.h>
#include <stdatomic.h>

enum { CODE_CHAINS = 16384, CODE_PAGE_SHIFT = 12 };

struct code_link {
    struct code_link *_Atomic next;
    struct code_piece *piece;
};

struct code_piece {
    struct record_code *record; /* with its lines and inlines behind it */
    const struct lark_code_rule *rules;
    size_t rule_count;
    struct code_piece *next_retired;
    size_t link_count;
    struct code_link links[];
};

struct code_table {
    _Atomic uint32_t readers;
    _Atomic bool used;
    struct code_link *_Atomic chains[CODE_CHAINS];
};
