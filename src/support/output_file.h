/* A file that is written whole or not at all.
 *
 * A regular file is replaced in one step, and keeps its permissions; until then the earlier one is
 * untouched and the folder holds nothing new. A symbolic link is followed. A device, a pipe or an
 * open descriptor such as /dev/stdout is written as it is. No call raises SIGPIPE or SIGXFSZ.
 * Failures are negative errno values. */
#pragma once

#include <stddef.h>

struct output_file;

/* Checks that `path` can be written, so that a long run need not end in a surprise. Like a shell,
 * it waits for a named pipe to have a reader. A relative path is looked up again on commit. */
int output_file_open(const char *path, struct output_file **out);

/* Writes the whole content. A later call replaces a regular file again. */
int output_file_commit(struct output_file *file, const void *bytes, size_t size);

/* Releases `file`, which may be NULL, whether or not it was committed. */
void output_file_close(struct output_file *file);

/* Opens, commits and closes. */
int output_file_write(const char *path, const void *bytes, size_t size);
