/* Reads folded stacks: on each line, frames from the root joined by semicolons, then a count. */
#pragma once

#include "formats/reader.h"

/* Whether the first line that is neither empty nor a comment is a stack with a count. */
bool folded_recognize(const char *text, size_t size);

struct profile *folded_read(const char *text, size_t size, struct reader_error *error);
