#include "fuzz/code_probe.h"
#include "symbols/jitdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct code_map *map = code_map_create();
    struct jitdump dump = {0};
    /* In two reads, as of a file that is still being written. */
    uint64_t done = jitdump_parse(&dump, map, 1, bytes, size / 2);
    if (done < size)
        jitdump_parse(&dump, map, 2, bytes + done, size - done);
    jitdump_free(&dump);
    probe_and_destroy(map);
    return 0;
}
