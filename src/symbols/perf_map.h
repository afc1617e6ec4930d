/* The text of /tmp/perf-PID.map: lines of START SIZE NAME, with the numbers in hexadecimal. */
#pragma once

#include "symbols/code_map.h"

/* Adds the finished lines to `map`, as of `time_ns`, and returns how many bytes they took. Lines of
 * any other form are passed over, and a name is cut at NAME_MAX_BYTES. */
size_t perf_map_parse(struct code_map *map, uint64_t time_ns, const char *text, size_t size);
