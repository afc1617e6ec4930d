/* One function at one place in its source. An address gives a list of these, from the innermost
 * inlined function to the physical one. Text is never NULL, and may be in any encoding. */
#pragma once

#include <stdint.h>

enum { SOURCE_MAX_FRAMES = 64 }; /* for one address; past that the innermost are left out */

struct source_frame {
    const char *function;    /* as a person would write it; never empty */
    const char *system_name; /* as the linker knows it */
    const char *file;        /* empty if unknown */
    uint32_t line;           /* 0 if unknown */
    uint32_t first_line;     /* of the function; 0 if unknown */
};
