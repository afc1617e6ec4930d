/* Structs that start with their size, so that they can grow. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Copies a caller's struct into ours, with zeros for the fields that it lacks. False if it is too
 * small to be one, or sets a field that we do not know. */
static inline bool options_copy(void *ours, size_t our_size, const void *theirs)
{
    enum { MAX_SIZE = 4096 };
    size_t size;
    memcpy(&size, theirs, sizeof size);
    if (size < sizeof size || size > MAX_SIZE)
        return false;
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return false;
    memset(ours, 0, our_size);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return true;
}
