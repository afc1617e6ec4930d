#include "capture/blocks.h"

#include "base/clock.h"
#include "base/hash.h"
#include "capture/memory.h"

enum { NOWHERE = BLOCKS_SLOTS, MAX_TRIES = 64 };

EXPORTED _Atomic uint8_t lark_private_block_filter[BLOCKS_FILTER_SIZE];

/* Under endless contention the count ends too high, which is only slower. */
static void count_in_filter(uint64_t key, int step)
{
    _Atomic uint8_t *counter = blocks_filter_at(key);
    uint8_t count = *counter;
    for (int tries = 0; tries < MAX_TRIES; tries++)
        if (count == UINT8_MAX || count + step < 0 ||
            atomic_compare_exchange_strong(counter, &count, count + step))
            return;
    *counter = UINT8_MAX;
}

void blocks_clear_filter(void)
{
    /* A store would make every page resident. */
    for (size_t i = 0; i < BLOCKS_FILTER_SIZE; i++)
        if (atomic_load_explicit(&lark_private_block_filter[i], memory_order_relaxed))
            lark_private_block_filter[i] = 0;
}

static size_t bucket_start(uint64_t key, uint32_t level)
{
    size_t slot_count = (size_t)BLOCKS_FIRST_LEVEL_SLOTS << 2 * level;
    return blocks_level_start(level) +
           (hash_mix(hash_mix(0, key), level) & (slot_count - BLOCKS_BUCKET_SLOTS));
}

static size_t find(const struct block_table *table, uint64_t key)
{
    uint32_t level_count = *blocks_filter_at(key) ? blocks_used_levels(table) : 0;
    for (uint32_t level = 0; level < level_count; level++) {
        size_t start = bucket_start(key, level);
        for (size_t i = start; i < start + BLOCKS_BUCKET_SLOTS; i++)
            if (table->keys[i] == key)
                return i;
    }
    return NOWHERE;
}

static void use_level(struct block_table *table, uint32_t level)
{
    uint32_t count = table->level_count;
    for (int tries = 0; count <= level && tries < BLOCKS_LEVELS; tries++)
        if (atomic_compare_exchange_strong(&table->level_count, &count, level + 1))
            return;
}

static size_t claim(struct block_table *table, uint64_t key)
{
    for (uint32_t level = 0; level < BLOCKS_LEVELS; level++) {
        use_level(table, level);
        size_t start = bucket_start(key, level);
        for (size_t i = start; i < start + BLOCKS_BUCKET_SLOTS; i++)
            if (!table->keys[i] &&
                atomic_compare_exchange_strong(&table->keys[i], &(uint64_t){0}, key))
                return i;
    }
    return NOWHERE;
}

static bool insert(struct block_table *table, uint64_t key, const struct record_block *block)
{
    size_t index = claim(table, key);
    if (index == NOWHERE)
        return false;
    count_in_filter(key, 1);
    struct block_slot *slot = &table->slots[index];
    slot->bytes = block->bytes;
    slot->objects = block->objects;
    slot->mover = 0;
    slot->id = block->id;
    return true;
}

/* Returns the id, or 0 if another thread has taken it. */
static uint64_t vacate(struct block_table *table, size_t index)
{
    uint64_t id = atomic_exchange(&table->slots[index].id, 0);
    if (id) {
        table->slots[index].mover = 0;
        count_in_filter(atomic_exchange(&table->keys[index], 0), -1);
    }
    return id;
}

bool blocks_write(const struct recording *recording, const struct record_head *record)
{
    if (recording_write_within(recording, record, BLOCKS_LANES))
        return true;
    region_count(recording->region, COUNTER_LOST_BLOCK_RECORDS, 1);
    return false;
}

static void write_rest(const struct recording *recording, struct record_block rest)
{
    struct record_shrink record = {
        .head = {RECORD_SHRINK, 0, record_words(sizeof record), clock_now_ns()},
        .block = rest,
    };
    blocks_write(recording, &record.head);
}

static void free_slot(const struct recording *recording, size_t index)
{
    uint64_t id = index == NOWHERE ? 0 : vacate(region_blocks(recording->region), index);
    if (id)
        write_rest(recording, (struct record_block){.id = id});
}

bool blocks_hold(const struct recording *recording, uint64_t key)
{
    return find(region_blocks(recording->region), key) != NOWHERE;
}

void blocks_free(const struct recording *recording, uint64_t key)
{
    free_slot(recording, find(region_blocks(recording->region), key));
}

void blocks_add(const struct recording *recording, uint64_t key, struct record_block *block)
{
    struct block_table *table = region_blocks(recording->region);
    blocks_free(recording, key);
    block->id = ++table->last_id;
    if (!insert(table, key, block))
        block->id = 0;
}

void blocks_shrink(const struct recording *recording, uint64_t key, uint64_t by_bytes)
{
    struct block_table *table = region_blocks(recording->region);
    size_t index = find(table, key);
    if (index == NOWHERE)
        return;
    struct block_slot *slot = &table->slots[index];
    struct record_block rest = {.id = slot->id, .objects = slot->objects};
    uint64_t before = atomic_fetch_sub(&slot->bytes, by_bytes);
    rest.bytes = before - by_bytes;
    if (before > by_bytes)
        write_rest(recording, rest);
    else
        free_slot(recording, index);
}

/* The new slot is filled first, so that a crash in between loses nothing. */
static void rehash(const struct recording *recording, size_t index, uint64_t key)
{
    struct block_table *table = region_blocks(recording->region);
    const struct block_slot *slot = &table->slots[index];
    struct record_block block = {slot->id, slot->bytes, slot->objects, 0};
    if (block.id && !insert(table, key, &block)) {
        region_count(recording->region, COUNTER_UNTRACKED_BLOCKS, 1);
        free_slot(recording, index);
    } else {
        vacate(table, index);
    }
}

void blocks_move(const struct recording *recording, uint64_t key, uint64_t new_key)
{
    if (key == new_key)
        return;
    blocks_free(recording, new_key);
    size_t index = find(region_blocks(recording->region), key);
    if (index != NOWHERE)
        rehash(recording, index, new_key);
}

/* In two passes, since an object may move to where another was, and must not be asked for twice. */
void blocks_sweep(const struct recording *recording, uintptr_t start, size_t size,
                  const void *(*locate)(void *data, const void *object), void *data)
{
    static _Atomic uint32_t sweep_count;
    uint32_t sweep = ++sweep_count | UINT32_C(1) << 31;
    struct block_table *table = region_blocks(recording->region);
    size_t slot_count = blocks_level_start(blocks_used_levels(table));
    bool has_moved = false;
    for (size_t i = 0; i < slot_count; i++) {
        uint64_t key = table->keys[i];
        uintptr_t address = blocks_key(BLOCK_OBJECT, key);
        if (address & blocks_key(BLOCK_KINDS - 1, 0) || address - start >= size ||
            !table->slots[i].id)
            continue;
        uintptr_t new_address = (uintptr_t)locate(data, memory_at(address));
        if (table->keys[i] != key || new_address == address)
            continue;
        if (!new_address) {
            free_slot(recording, i);
            continue;
        }
        count_in_filter(new_address, 1);
        table->keys[i] = blocks_key(BLOCK_OBJECT, new_address);
        count_in_filter(key, -1);
        table->slots[i].mover = sweep;
        has_moved = true;
    }
    for (size_t i = 0; has_moved && i < slot_count; i++)
        if (table->keys[i] && table->slots[i].mover == sweep)
            rehash(recording, i, table->keys[i]);
}
