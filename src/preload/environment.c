#include "preload/environment.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD"
#define SEPARATORS ": "

static char *value_of(char *entry, const char *name)
{
    size_t size = strlen(name);
    return strncmp(entry, name, size) == 0 && entry[size] == '=' ? entry + size + 1 : NULL;
}

/* Of two entries with one name, the loader takes the last. */
char *environment_find(char *const *environment, const char *name)
{
    char *found = NULL;
    for (; environment && *environment; environment++) {
        char *value = value_of(*environment, name);
        found = value ? value : found;
    }
    return found;
}

static char *find_in_list(char *list, const char *library)
{
    while (list && *list) {
        size_t size = strcspn(list, SEPARATORS);
        if (size == strlen(library) && memcmp(list, library, size) == 0)
            return list;
        list += size + strspn(list + size, SEPARATORS);
    }
    return NULL;
}

static void drop_from_list(char *list, const char *library)
{
    for (char *item; (item = find_in_list(list, library));) {
        const char *rest = item + strlen(library);
        if (*rest)
            rest++;
        else if (item > list)
            item--;
        memmove(item, rest, strlen(rest) + 1);
    }
}

bool environment_preloads(char *const *environment, const char *library)
{
    return find_in_list(environment_find(environment, PRELOAD), library);
}

void environment_drop_in_place(char *const *environment, const char *library)
{
    drop_from_list(environment_find(environment, PRELOAD), library);
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

size_t environment_copy_words(char *const *environment)
{
    const char *list = environment_find(environment, PRELOAD);
    size_t text_bytes = sizeof PRELOAD "=" + (list ? strlen(list) : 0);
    return count_entries(environment) + 1 + text_bytes / sizeof(char *) + 1;
}

char **environment_copy_without(char *const *environment, const char *library, char **room)
{
    size_t count = count_entries(environment);
    char *entry = (char *)(room + count + 1);
    char *list = stpcpy(entry, PRELOAD "=");
    const char *before = environment_find(environment, PRELOAD);
    stpcpy(list, before ? before : "");
    drop_from_list(list, library);

    char **next = room;
    for (size_t i = 0; i < count; i++) {
        const char *value = value_of(environment[i], PRELOAD);
        if (!value)
            *next++ = environment[i];
        else if (value == before && *list)
            *next++ = entry;
    }
    *next = NULL;
    return room;
}
