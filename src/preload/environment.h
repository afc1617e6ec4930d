/* Reads and edits an environment without getenv, which programs replace and which knows only one.
 * All is signal-safe. An environment may be NULL, as the kernel allows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The value of a variable, or NULL. */
char *environment_find(char *const *environment, const char *name);

/* Whether LD_PRELOAD lists the library. */
bool environment_preloads(char *const *environment, const char *library);

/* Takes the library out of LD_PRELOAD by writing over the variable's text. */
void environment_drop_in_place(char *const *environment, const char *library);

/* The pointers' worth of room that environment_copy_without needs. */
size_t environment_copy_words(char *const *environment);

/* Builds in `room` a copy whose LD_PRELOAD lacks the library, and is absent if that was all. */
char **environment_copy_without(char *const *environment, const char *library, char **room);
