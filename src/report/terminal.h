/* Text for a person to read. Names come from the profiled program, so control characters, marks
 * that reorder text and bytes that are not UTF-8 are shown as escapes such as \x1b. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct terminal {
    FILE *out;
    size_t columns; /* 0 if lines may be of any length */
    bool color;
    bool full_names; /* never shorten a name */
};

enum terminal_style {
    TERMINAL_PLAIN,
    TERMINAL_BOLD,
    TERMINAL_DIM,
    TERMINAL_RED,
    TERMINAL_GREEN,
    TERMINAL_YELLOW,
};

/* Takes the width from COLUMNS, else from the terminal. Colour needs a terminal and no NO_COLOR. */
struct terminal terminal_open(FILE *out);

void terminal_set_style(const struct terminal *terminal, enum terminal_style style);

void terminal_put_text(FILE *out, const char *text);

/* The columns that terminal_put_text() would take. */
size_t terminal_text_width(const char *text);

/* Puts at most `columns` of the text, leaving out its middle or its end. Returns the columns taken.
 */
size_t terminal_put_abridged(FILE *out, const char *text, size_t columns);
size_t terminal_put_start(FILE *out, const char *text, size_t columns);

/* Puts `lead`, then the text broken into lines between words, then a line break. */
void terminal_put_paragraph(const struct terminal *terminal, const char *lead, const char *text);

/* Puts one bold line, abridged to fit. */
void terminal_put_title(const struct terminal *terminal, const char *text);
