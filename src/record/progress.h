/* A few words at the right edge of the terminal, which we share with the command. They appear only
 * while we are in the foreground and the command has not taken the terminal over. */
#pragma once

#include <stdbool.h>

/* Zero it, and set `enabled`. */
struct progress {
    bool enabled;
    int shown_columns;
};

/* Whether standard error is a terminal that can show it. */
bool progress_is_possible(void);

/* The text must be ASCII. */
__attribute__((format(printf, 2, 3))) void progress_show(struct progress *progress,
                                                         const char *format, ...);
void progress_clear(struct progress *progress);
