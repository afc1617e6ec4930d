#include "profile/frames.h"

bool frames_from_root(const struct profile *profile, uint32_t stack, frame_list *list)
{
    list->count = 0;
    for (struct frames frames = frames_of(profile, stack); frames_next(&frames);)
        if (!ARRAY_PUSH(list, (struct frame){frames.line, frames.name, frames.inlined}))
            return false;
    for (size_t low = 0, high = list->count; low + 1 < high; low++, high--) {
        struct frame swapped = list->items[low];
        list->items[low] = list->items[high - 1];
        list->items[high - 1] = swapped;
    }
    return true;
}
