/* Numbers as a person reads them. Each call returns its text by value, so that it can stand in an
 * argument list: printf("%s", quantity_format(ns, "nanoseconds").text). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct quantity {
    char text[32];
};

/* "1.25 s", "340 ms" or "12.0 MiB" for pprof's units of time and size, else "12,345". */
struct quantity quantity_format(int64_t value, const char *unit);

/* Whether it is one of those units. */
bool quantity_shows_unit(const char *unit);

/* As quantity_format(), with "+" before a value above zero. */
struct quantity quantity_format_change(int64_t value, const char *unit);

/* "12.5%" */
struct quantity quantity_format_share(int64_t part, int64_t whole);
