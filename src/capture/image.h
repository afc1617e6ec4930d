/* What the program headers of a loaded file say. Signal-safe. */
#pragma once

#include "unwind/unwind.h"

#include <link.h>

enum image_kind { IMAGE_LIBRARY, IMAGE_PROGRAM, IMAGE_VDSO };

struct image {
    uint64_t load_bias;
    uint64_t start;
    uint64_t end;
    struct unwind_window tables; /* the segment that holds .eh_frame_hdr; may be empty */
    const uint8_t *build_id;     /* NULL if there is none */
    uint8_t build_id_size;
    bool has_loader;
    enum image_kind kind;
};

/* `map_start` and `eh_frame_hdr` are as _dl_find_object gave them. False if the headers are not in
 * memory. */
bool image_describe(const struct link_map *link_map, uint64_t map_start, uint64_t eh_frame_hdr,
                    struct image *out);
