#include "report/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 64 << 20 };

/* The path is the profile's word, so it may name a device or a pipe, which must not be opened. */
static char *read_regular_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > MAX_FILE_BYTES)
        return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char *text = calloc((size_t)status.st_size + 1, 1);
    if (text && read(fd, text, (size_t)status.st_size) < 0)
        *text = '\0';
    close(fd);
    return text;
}

static char *find_and_read(const char *folder, const char *path)
{
    for (const char *tail = path; folder && tail; tail = strchr(tail + 1, '/')) {
        char joined[PATH_MAX];
        if (snprintf(joined, sizeof joined, "%s/%s", folder, tail) >= PATH_MAX)
            break;
        char *text = read_regular_file(joined);
        if (text)
            return text;
    }
    return read_regular_file(path);
}

static void load(struct source_file *file, const char *path)
{
    free(file->text);
    file->path = path;
    file->text = find_and_read(file->folder, path);
    file->lines.count = 0;
    for (char *next = file->text; next && *next; next++)
        if (*next == '\t')
            *next = ' ';
    for (char *rest = file->text; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        if (!ARRAY_PUSH(&file->lines, line))
            return;
    }
}

const char *source_file_line(struct source_file *file, const char *path, int64_t number)
{
    if (!path || !*path)
        return NULL;
    if (!file->path || strcmp(file->path, path) != 0)
        load(file, path);
    return number >= 1 && (size_t)number <= file->lines.count ? file->lines.items[number - 1]
                                                              : NULL;
}

void source_file_free(struct source_file *file)
{
    free(file->text);
    free(file->lines.items);
}
