#pragma once

#include <stddef.h>

/* A copy in which bytes that are not UTF-8 have become U+FFFD, as have NULs, which would hide what
 * follows them. The caller frees it. NULL if memory ran out. */
char *utf8_repair(const char *text, size_t size);
