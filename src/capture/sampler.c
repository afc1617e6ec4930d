#include "capture/sampler.h"

#include "base/clock.h"
#include "base/random.h"

EXPORTED THREAD_LOCAL struct sampler lark_private_sampler;

/* Returns the distance from the last drawn byte to the next. */
static uint64_t next_stretch(struct sampler *sampler)
{
    uint64_t place = random_below(&sampler->random, sampler->interval_bytes) + 1;
    uint64_t distance = sampler->rest_bytes + place;
    sampler->rest_bytes = sampler->interval_bytes - place;
    return distance;
}

uint64_t sampler_draw(uint64_t interval_bytes, uint64_t size)
{
    struct sampler sampler = lark_private_sampler;
    uint64_t distance = sampler.room_bytes + sampler.beyond_bytes;
    if (sampler.interval_bytes != interval_bytes) {
        sampler = (struct sampler){
            .interval_bytes = interval_bytes,
            .random = hash_mix(clock_now_ns(), (uintptr_t)&lark_private_sampler),
        };
        distance = next_stretch(&sampler);
    }
    uint64_t bytes = size;
    if (size < interval_bytes) {
        /* It spans at most two stretches. */
        for (bytes = 0; distance <= size; bytes += interval_bytes)
            distance += next_stretch(&sampler);
        distance -= size;
    }
    sampler.room_bytes = distance < interval_bytes ? distance : interval_bytes;
    sampler.beyond_bytes = distance - sampler.room_bytes;
    lark_private_sampler = sampler;
    return bytes;
}

uint32_t sampler_objects(uint64_t bytes, uint64_t size)
{
    if (bytes <= size)
        return 1;
    return (uint32_t)((bytes + random_below(&lark_private_sampler.random, size)) / size);
}
