/* The text of the source lines that a profile names. It holds one file at a time. */
#pragma once

#include "support/array.h"

#include <stdint.h>

/* Set `folder` and zero the rest. */
struct source_file {
    const char *folder; /* where to look first, by ever shorter tails of the path; may be NULL */

    const char *path;
    char *text;
    ARRAY(const char *) lines;
};

/* Line `number`, from 1, without its line break and with spaces for tabs. Valid until the next
 * call. NULL if the file cannot be read or is shorter. `path` may be NULL, and outlives `file`. */
const char *source_file_line(struct source_file *file, const char *path, int64_t number);

void source_file_free(struct source_file *file);
