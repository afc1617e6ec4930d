#include "symbols/perf_map.h"

#include "symbols/names.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char BLANKS[] = " \t";

/* Takes a number and the blanks after it. */
static bool take_number(char **text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 16);
    /* strtoull() would also take a sign. */
    bool is_valid = isxdigit((unsigned char)**text) && errno == 0 && isblank((unsigned char)*end);
    *text = end + strspn(end, BLANKS);
    return is_valid;
}

static void add_line(struct code_map *map, uint64_t time_ns, const char *bytes, size_t size)
{
    while (size > 0 && isspace((unsigned char)bytes[size - 1]))
        size--;
    char line[NAME_MAX_BYTES];
    *(char *)mempcpy(line, bytes, MIN(size, sizeof line - 1)) = '\0';

    char *rest = line + strspn(line, BLANKS);
    uint64_t start;
    uint64_t code_size;
    if (!take_number(&rest, &start) || !take_number(&rest, &code_size) || code_size > UINT32_MAX)
        return;
    struct code_scope scope = {.name = rest};
    code_map_add(map, time_ns, start, (uint32_t)code_size,
                 &(struct code_description){.scopes = &scope, .scope_count = 1});
}

size_t perf_map_parse(struct code_map *map, uint64_t time_ns, const char *text, size_t size)
{
    size_t done = 0;
    for (const char *end; (end = memchr(text + done, '\n', size - done));) {
        size_t line_size = (size_t)(end - text) - done;
        add_line(map, time_ns, text + done, line_size);
        done += line_size + 1;
    }
    return done;
}
