/* Reads an uncompressed pprof file, from any tool. An address that has no function is named after
 * its place in its file, as in libc.so.6+0x4a2c0. */
#pragma once

#include "formats/reader.h"

struct profile *pprof_read(const uint8_t *bytes, size_t size, struct reader_error *error);
