#include "record/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

bool progress_is_possible(void)
{
    const char *type = getenv("TERM");
    return isatty(STDERR_FILENO) && type && strcmp(type, "dumb") != 0;
}

/* Editors, shells and password prompts all change these modes. */
static bool terminal_is_free(void)
{
    struct termios modes;
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && tcgetattr(STDERR_FILENO, &modes) == 0 &&
           (modes.c_lflag & ICANON) && (modes.c_lflag & ECHO);
}

static void draw(struct progress *progress, const char *text)
{
    int columns = (int)strlen(text);
    int covered = columns > progress->shown_columns ? columns : progress->shown_columns;
    if (!progress->enabled || covered == 0 || !terminal_is_free())
        return;
    /* In one write: save the cursor, go to the edge and back a little, write dimly, and restore. */
    fprintf(stderr, "\0337\033[999C\033[%dD\033[0;2m%*s\0338", covered, covered, text);
    progress->shown_columns = columns;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    draw(progress, text);
}

void progress_clear(struct progress *progress)
{
    draw(progress, "");
}
