/* Whether a program that is about to be started can take our library. If it cannot, its loader
 * would complain on standard error, or refuse to run it. */
#pragma once

#include "wire/record.h"

#include <stdbool.h>

/* A program's file, as the exec and spawn calls name it. */
struct child_file {
    int directory; /* or AT_FDCWD. If `path` is empty, the file itself */
    const char *path;
    bool search; /* along PATH */
};

/* Finds the files of our libraries and of our loader. Context: once, at the start. */
void child_prepare(void);

/* This library, as LD_PRELOAD names it. */
const char *child_library(void);

/* What will become of the program.
 * Context: signal-safe, and safe in a vforked child. Keeps errno. */
enum exec_note child_examine(struct child_file file, char *const *environment);

static inline bool child_cannot_load_us(enum exec_note note)
{
    return note == EXEC_PRELOAD_UNREACHABLE || note == EXEC_FOREIGN_PROGRAM;
}
