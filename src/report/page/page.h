/* The flame graph page: one HTML file that holds its own data, script and style, and asks nothing
 * of the network.
 *
 * Both calls return 0, or -ENOMEM. A failed write is left in the error indicator of `out`. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

struct page_input {
    const struct profile *profile;
    const char *name; /* what the page calls it, such as a file's name; any bytes */
    uint32_t type;    /* index of the sample type that is shown first */
};

int page_write(FILE *out, struct page_input input);

/* A differential flame graph, with frames matched by name. It offers the sample types whose name
 * and unit both profiles have, and pairs `before.type` with `after.type` whatever their names. */
int page_write_comparison(FILE *out, struct page_input before, struct page_input after);
