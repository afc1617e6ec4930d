#include "profile/frames.h"

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

enum frame_kind frames_kind(const struct profile *profile, uint32_t location, const char *name)
{
    /* Folded stacks have no mappings. Their writers mark what a JIT compiled or inlined. */
    if (ends_with(name, "_[j]") || ends_with(name, "_[i]"))
        return FRAME_MANAGED;
    if (name[0] == '[' && ends_with(name, "]"))
        return FRAME_MARK;
    uint32_t file = profile->mappings.items[profile->locations.items[location].mapping].file;
    return strcmp(profile_text(profile, file), PROFILE_MANAGED_FILE) == 0 ? FRAME_MANAGED
                                                                          : FRAME_NATIVE;
}

bool frames_from_root(const struct profile *profile, uint32_t stack, frame_list *list)
{
    list->count = 0;
    for (struct frames frames = frames_of(profile, stack); frames_next(&frames);)
        if (!ARRAY_PUSH(list,
                        (struct frame){frames.line, frames.name, frames.location, frames.inlined}))
            return false;
    for (size_t low = 0, high = list->count; low + 1 < high; low++, high--) {
        struct frame swapped = list->items[low];
        list->items[low] = list->items[high - 1];
        list->items[high - 1] = swapped;
    }
    return true;
}
