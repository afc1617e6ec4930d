/* Reads an uncompressed pprof file, from any tool. An address that has no function is named after
 * its place in its file, as in libc.so.6+0x4a2c0. */
#pragma once

#include "formats/reader.h"

/* `file_size` is the size before any unpacking. Both sizes bound the memory that decoding takes. */
struct profile *pprof_read(const uint8_t *bytes, size_t size, size_t file_size,
                           struct reader_error *error);
