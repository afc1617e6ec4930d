/* Reads our own memory at addresses that may be garbage, with no fault handler. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The pages that one walk has found readable. Zero it to start. */
struct memory_probe {
    uint64_t pages[4];
};

bool memory_readable(struct memory_probe *probe, uint64_t address, size_t size);
bool memory_read(struct memory_probe *probe, uint64_t address, void *out, size_t size);

/* Maps zeros that become resident only as they are used, above a guard. NULL if it cannot. */
void *memory_map_guarded(size_t size);

/* Blocks of one size that share a mapping. Zero it to start. */
struct memory_row {
    char *next;
    size_t count;
};

/* The same for one block of a row, which gets `refill_count` more if it is empty. */
void *memory_take_guarded(struct memory_row *row, size_t size, size_t refill_count);

/* Whether the address is in such a mapping or its guard. */
bool memory_guarded_holds(const void *start, size_t size, const void *address);

static inline const void *memory_at(uint64_t address)
{
    return (const void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}
