/* An allocator's ways in that go round malloc: its own C++ operators, and jemalloc's mallocx
 * family.
 *
 * We cannot export these names. A program tests for mallocx by its address, and a C++ plug-in of a
 * C program would get our operator new in place of its own. So only those that the allocator
 * defines are wrapped, by pointing its symbols, and what has been bound to them, at us. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* False if some could not be wrapped. Context: once, at the start. */
bool extensions_take_over(const struct link_map *allocator);
