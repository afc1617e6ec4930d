/* Whether the dynamic linker will load our library into a program, judged from its file. */
#pragma once

#include "symbols/view.h"

enum program_obstacle {
    PROGRAM_NO_OBSTACLE, /* none that the file shows */
    PROGRAM_STATIC,
    PROGRAM_SETUID,  /* or setgid, or with capabilities */
    PROGRAM_FOREIGN, /* for another processor or C library */
};

/* Whether it is glibc's dynamic linker, by its name. */
bool program_is_linker(const char *path);

/* A script is judged by its interpreter. A relative path starts at the view's directory, and a bare
 * name is looked for along our own PATH. */
enum program_obstacle program_inspect(const struct view *view, const char *path);
