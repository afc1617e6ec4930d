/* The libraries that belong with the tool: beside it in a build, or in its installation's folder of
 * libraries, wherever that has been moved to. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Sets the absolute path of the file `name`. False if it is missing or unreadable. */
bool companion_find(const char *name, char path[PATH_MAX]);
