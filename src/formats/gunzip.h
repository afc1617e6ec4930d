/* Unpacks a gzipped file in memory, and refuses a bomb before it has cost much. */
#pragma once

#include "formats/reader.h"

typedef ARRAY(char) byte_array;

bool gunzip_recognize(const char *bytes, size_t size);

/* Appends what `packed` holds to `content`, which the caller frees whatever the outcome. `size` is
 * at most READER_MAX_BYTES. */
bool gunzip(const char *packed, size_t size, byte_array *content, struct reader_error *error);
