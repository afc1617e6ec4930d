#include "record/companion.h"

#include "base/macros.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool companion_find(const char *name, char path[PATH_MAX])
{
    static const char *const folders[] = {".", STACKLARK_LIB_FROM_BIN};
    char tool[PATH_MAX];
    if (!realpath("/proc/self/exe", tool))
        return false;
    *strrchr(tool, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char guess[2 * PATH_MAX];
        snprintf(guess, sizeof guess, "%s/%s/%s", tool, folders[i], name);
        if (realpath(guess, path) && access(path, R_OK) == 0)
            return true;
    }
    return false;
}
