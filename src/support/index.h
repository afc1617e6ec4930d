/* A hash index over items that live elsewhere: it maps a hash to the ids added under it, and the
 * caller compares the items. Ids are not 0. A zeroed index is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct index_slot {
    uint32_t hash;
    uint32_t id;
};

struct index {
    struct index_slot *slots;
    uint32_t mask;
    uint32_t count;
};

/* Runs the statement that follows with `id` set to each id that may have been added under `hash`.
 */
#define INDEX_FOR_EACH(id, index, hash)                                      \
    for (uint32_t id##_hash = (uint32_t)(hash), id##_slot = id##_hash, (id); \
         ((id) = index_next(index, id##_hash, &id##_slot)) != 0;)

static inline uint32_t index_next(const struct index *index, uint32_t hash, uint32_t *position)
{
    if (!index->slots)
        return 0;
    for (;;) {
        struct index_slot slot = index->slots[(*position)++ & index->mask];
        if (slot.id == 0 || slot.hash == hash)
            return slot.id;
    }
}

/* False, with the index unchanged, if memory ran out. */
bool index_add(struct index *index, uint64_t hash, uint32_t id);
void index_remove(struct index *index, uint64_t hash, uint32_t id);

/* Leaves the index empty and usable. */
void index_free(struct index *index);
