/* A cmocka fixture: a new folder that is the working directory for one test. */
#pragma once

#include "support/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

struct scratch_path {
    char text[PATH_MAX];
};

static inline int scratch_enter(void **state)
{
    char folder[] = "/tmp/stacklark-test-XXXXXX";
    umask(022);
    if (!mkdtemp(folder) || chmod(folder, 0755) < 0)
        return -1;
    *state = strdup(folder);
    return chdir(folder);
}

static inline int scratch_remove(const char *path, const struct stat *status, int kind,
                                 struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    int result = chdir("/") | nftw(*state, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static inline struct scratch_path scratch_path(void **state, const char *name)
{
    struct scratch_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", (const char *)*state, name);
    return path;
}

/* Makes the file if it is not there. */
static inline void scratch_append(const char *path, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}
