#include "profile/frames.h"

#include "base/macros.h"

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

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

bool frames_is_plumbing(const struct profile *profile, const struct frames *frames)
{
    static const char *const modules[] = {"libc.so", "ld-linux", "libstdc++.so", "libc++.so"};
    static const char *const functions[] = {
        "[",        "std::",   "<std::", "core::",   "__gthread_", "__gnu_cxx::", "alloc::",
        "<alloc::", "__rust_", "__rdl_", "runtime.", "runtime/",   "syscall."};
    uint32_t mapping = profile->locations.items[frames->location].mapping;
    const char *module = basename(profile_text(profile, profile->mappings.items[mapping].file));
    return starts_with_any(module, modules, COUNT_OF(modules)) ||
           starts_with_any(profile_text(profile, frames->name), functions, COUNT_OF(functions));
}
