#include "support/pool.h"

#include "base/hash.h"

#include <stdlib.h>

enum { FIRST_CHUNK_BYTES = 1024, MAX_CHUNK_DOUBLINGS = 8 };

static uint32_t find(const struct pool *pool, uint64_t hash, const void *bytes, size_t size)
{
    INDEX_FOR_EACH(id, &pool->index, hash) {
        if (pool_size(pool, id) == size && memcmp(pool_bytes(pool, id), bytes, size) == 0)
            return id;
    }
    return 0;
}

static char *allocate(struct pool *pool, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > pool->spare_size) {
        size_t doublings = pool->chunks.count;
        if (doublings > MAX_CHUNK_DOUBLINGS)
            doublings = MAX_CHUNK_DOUBLINGS;
        size_t chunk_size = size + ((size_t)FIRST_CHUNK_BYTES << doublings);
        char *chunk = malloc(chunk_size);
        if (!chunk || !ARRAY_PUSH(&pool->chunks, chunk)) {
            free(chunk);
            return NULL;
        }
        pool->spare = chunk;
        pool->spare_size = chunk_size;
    }
    pool->spare += size;
    pool->spare_size -= size;
    return pool->spare - size;
}

uint32_t pool_add(struct pool *pool, const void *bytes, size_t size)
{
    if (size == 0)
        return 0;
    uint64_t hash = hash_bytes(bytes, size);
    uint32_t id = find(pool, hash, bytes, size);
    if (id)
        return id;

    id = (uint32_t)pool->entries.count + 1;
    char *copy = allocate(pool, size + 1);
    if (!copy || !ARRAY_RESERVE(&pool->entries, 1) || !index_add(&pool->index, hash, id)) {
        pool->failed = true;
        return 0;
    }
    memcpy(copy, bytes, size);
    copy[size] = '\0';
    pool->entries.items[pool->entries.count++] = (struct pool_entry){copy, size};
    return id;
}

uint32_t pool_find(const struct pool *pool, const void *bytes, size_t size)
{
    return size ? find(pool, hash_bytes(bytes, size), bytes, size) : 0;
}

bool pool_copy(const struct pool *pool, struct pool *out)
{
    for (uint32_t id = 1; id <= pool->entries.count && !out->failed; id++)
        pool_add(out, pool_bytes(pool, id), pool_size(pool, id));
    return !out->failed;
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < pool->chunks.count; i++)
        free(pool->chunks.items[i]);
    free(pool->chunks.items);
    free(pool->entries.items);
    index_free(&pool->index);
    *pool = (struct pool){0};
}
