#include "embed/sums.h"

#include <stdlib.h>

_Static_assert(offsetof(struct lark_values, reserved) == VALUE_TYPE_COUNT * sizeof(int64_t),
               "the public values are the sample types, in order");

uint32_t sums_add(struct sums *sums, const void *key, size_t key_size,
                  const struct lark_values *values)
{
    uint32_t id = ARRAY_RESERVE(&sums->values, 1) ? pool_add(&sums->keys, key, key_size) : 0;
    if (id > sums->values.count)
        sums->values.items[sums->values.count++] = *values;
    else if (id)
        sums_accumulate(&sums->values.items[id - 1], values);
    return id;
}

void sums_free(struct sums *sums)
{
    pool_free(&sums->keys);
    free(sums->values.items);
}

struct lark_values sums_values_of(const struct sample *sample)
{
    struct lark_values values = {0};
    memcpy(&values, sample->values, sizeof sample->values);
    return values;
}

void sums_accumulate(struct lark_values *sum, const struct lark_values *values)
{
    sum->samples += values->samples;
    sum->cpu_ns += values->cpu_ns;
    sum->wall_ns += values->wall_ns;
    sum->alloc_objects += values->alloc_objects;
    sum->alloc_bytes += values->alloc_bytes;
    sum->inuse_objects += values->inuse_objects;
    sum->inuse_bytes += values->inuse_bytes;
}
