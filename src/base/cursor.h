/* Reads foreign little-endian bytes within bounds. A read past the end gives 0 and fails the cursor
 * for good, so a parser may read a whole structure and check once. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_make(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->left = 0;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    cursor->next += size;
    cursor->left -= size;
    return bytes;
}

/* Steps over `size` bytes and returns a cursor that holds only them. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return bytes ? cursor_make(bytes, size) : *cursor;
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    size_t spare_bits = 64 - 8 * size;
    return (int64_t)(cursor_unsigned(cursor, size) << spare_bits) >> spare_bits;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

/* A LEB128 number of at most ten bytes. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40))
            value |= ~UINT64_C(0x7f) << shift;
        return cursor->failed ? 0 : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}
