/* From the linker's names to the programmer's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { NAME_MAX_BYTES = 4096 };

/* Text under construction, always terminated. What does not fit is cut, and ends in "...". */
struct name {
    size_t size;
    char text[NAME_MAX_BYTES];
};

/* Shortens it to `size` bytes. A name starts life by being cut to 0. */
void name_cut(struct name *name, size_t size);

/* False once the name is full. */
bool name_append(struct name *name, const char *text);

/* Appends a symbol as its author wrote it: C++ and Rust demangled, with no parameters, hash, symbol
 * version or suffix of a compiler's clone. A final "@plt" stays. */
void name_append_symbol(struct name *name, const char *symbol);
