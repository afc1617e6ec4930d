#include "support/index.h"

#include <stdlib.h>

static void place(struct index *index, struct index_slot slot)
{
    uint32_t position = slot.hash & index->mask;
    while (index->slots[position].id)
        position = (position + 1) & index->mask;
    index->slots[position] = slot;
}

static bool grow(struct index *index)
{
    if (index->mask >= INT32_MAX)
        return false;
    struct index grown = {.mask = index->mask * 2 | 15, .count = index->count};
    grown.slots = calloc((size_t)grown.mask + 1, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (uint32_t i = 0; index->slots && i <= index->mask; i++)
        if (index->slots[i].id)
            place(&grown, index->slots[i]);
    free(index->slots);
    *index = grown;
    return true;
}

bool index_add(struct index *index, uint64_t hash, uint32_t id)
{
    if (index->count >= index->mask / 2 && !grow(index))
        return false;
    place(index, (struct index_slot){(uint32_t)hash, id});
    index->count++;
    return true;
}

void index_remove(struct index *index, uint64_t hash, uint32_t id)
{
    uint32_t position = (uint32_t)hash;
    uint32_t found;
    do
        found = index_next(index, (uint32_t)hash, &position);
    while (found && found != id);
    if (!found)
        return;
    index->slots[(position - 1) & index->mask].id = 0;
    index->count--;

    /* The hole may cut the rest of its run off from their home slots. */
    for (; index->slots[position & index->mask].id; position++) {
        struct index_slot slot = index->slots[position & index->mask];
        index->slots[position & index->mask].id = 0;
        place(index, slot);
    }
}

void index_free(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}
