#include "fuzz/code_probe.h"
#include "symbols/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct code_map *map = code_map_create();
    /* In two reads, as of a file that is still being written. */
    size_t done = perf_map_parse(map, 1, text, size / 2);
    done += perf_map_parse(map, 2, text + done, size - done);
    if (done > size || memchr(text + done, '\n', size - done))
        abort();
    probe_and_destroy(map);
    return 0;
}
