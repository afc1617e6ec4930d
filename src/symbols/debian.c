#include "symbols/debian.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* /lib and /usr/lib are one folder, and a package may list its files under either. */
static const char *without_usr(const char *path)
{
    return strncmp(path, "/usr/", strlen("/usr/")) == 0 ? path + strlen("/usr") : path;
}

static bool lists_path(const char *list_path, const char *path)
{
    FILE *list = fopen(list_path, "re");
    if (!list)
        return false;
    bool found = false;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; !found && (size = getline(&line, &capacity, list)) > 0;) {
        line[size - 1] = '\0';
        found = strcmp(without_usr(line), without_usr(path)) == 0;
    }
    free(line);
    (void)fclose(list);
    return found;
}

/* `list_name` is PACKAGE.list or PACKAGE:ARCHITECTURE.list. */
static char *name_debug_package(const char *list_name)
{
    int size = (int)(strchr(list_name, ':') ? strcspn(list_name, ":")
                                            : strlen(list_name) - strlen(".list"));
    const char *suffix = "dbgsym";
    /* These two predate the automatic packages. */
    if (fnmatch("libc6[:.]*", list_name, 0) == 0) {
        suffix = "dbg";
    } else if (fnmatch("python3.*-minimal.list", list_name, 0) == 0) {
        size -= (int)strlen("-minimal");
        suffix = "dbg";
    }
    char *name;
    return asprintf(&name, "%.*s-%s", size, list_name, suffix) < 0 ? NULL : name;
}

/* Most packages are named like their files, and reading every list takes many milliseconds. */
static bool is_likely(const char *list_path, const char *path)
{
    enum { SHARED_LETTERS = 4 };
    return strncasecmp(basename(list_path), basename(path), SHARED_LETTERS) == 0;
}

static const char *find_list(const glob_t *lists, const char *path, bool likely)
{
    for (size_t i = 0; i < lists->gl_pathc; i++)
        if (is_likely(lists->gl_pathv[i], path) == likely && lists_path(lists->gl_pathv[i], path))
            return lists->gl_pathv[i];
    return NULL;
}

char *debian_debug_package(const char *path)
{
    char *real_path = realpath(path, NULL);
    char *name = NULL;
    glob_t lists;
    if (real_path && glob("/var/lib/dpkg/info/*.list", GLOB_NOSORT, NULL, &lists) == 0) {
        const char *list = find_list(&lists, real_path, true);
        if (!list)
            list = find_list(&lists, real_path, false);
        name = list ? name_debug_package(basename(list)) : NULL;
        globfree(&lists);
    }
    free(real_path);
    return name;
}
