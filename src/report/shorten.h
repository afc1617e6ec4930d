/* Shortens C++ and Rust names by what a reader misses least. */
#pragma once

#include <stddef.h>

/* Leaves out inline and anonymous namespaces, then the arguments of templates and functions from
 * the innermost outwards, then the outer scopes, until the name fits in `columns` or no more can
 * go. The caller frees the result. NULL if memory ran out. */
char *shorten_name(const char *name, size_t columns);
