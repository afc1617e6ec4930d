/* What must hold of a code map, whatever file filled it. */
#pragma once

#include "symbols/code_map.h"

#include <stdlib.h>
#include <string.h>

static inline void probe_and_destroy(struct code_map *map)
{
    for (uint64_t address = 0; address < 0x3000; address += 0x88) {
        struct code_place place;
        struct source_frame frames[SOURCE_MAX_FRAMES];
        if (!code_map_find_previous(map, address, UINT64_MAX, &place))
            continue;
        size_t count = code_place_frames(&place, frames);
        if (count != 1 || place.offset > address || !*frames[0].function ||
            strlen(frames[0].function) > 4096 || strlen(frames[0].file) > 4096)
            abort();
    }
    code_map_destroy(map);
}
