#include "capture/mappings.h"

/* Each cut reads the whole list. A piece that is neither sampled nor reserved only tells mremap
 * that the memory is anonymous, which is not worth a long one. */
enum { MAX_PIECES = 16384, MAX_PLAIN_PIECES = 2048, PAGE_COUNT_BITS = 28, MAX_TRIES = 64 };

#define MAX_PAGE_COUNT ((UINT64_C(1) << PAGE_COUNT_BITS) - 1)
#define CLAIMED (MAX_PAGE_COUNT + 1) /* a range of no pages */

struct piece {
    _Atomic uint64_t number;
    _Atomic uint64_t page_bytes;
    _Atomic uint32_t serial;
    _Atomic bool is_reserved;
};

static _Atomic uint64_t ranges[MAX_PIECES]; /* the first page, and how many; 0 if free */
static struct piece pieces[MAX_PIECES];
static _Atomic uint32_t piece_count; /* no later one has been used */

/* Returns 0 for a range that a word cannot hold. */
static uint64_t pack(uintptr_t start, uint64_t size)
{
    uint64_t first = start / MAPPINGS_PAGE_BYTES, count = size / MAPPINGS_PAGE_BYTES;
    if (!count || count > MAX_PAGE_COUNT || first >> (64 - PAGE_COUNT_BITS))
        return 0;
    return first << PAGE_COUNT_BITS | count;
}

static uintptr_t start_of(uint64_t range)
{
    return (range >> PAGE_COUNT_BITS) * MAPPINGS_PAGE_BYTES;
}

static uintptr_t end_of(uint64_t range)
{
    return start_of(range) + (range & MAX_PAGE_COUNT) * MAPPINGS_PAGE_BYTES;
}

static bool is_chosen(uint32_t index, uint64_t range, const struct mappings_choice *choice)
{
    return start_of(range) < choice->end && end_of(range) > choice->start && range != CLAIMED &&
           pieces[index].number <= choice->last_number &&
           (pieces[index].is_reserved || !choice->only_reserved);
}

static bool add_piece(const struct mapping *mapping, uint64_t range)
{
    uint32_t limit = mapping->page_bytes || mapping->is_reserved ? MAX_PIECES : MAX_PLAIN_PIECES;
    for (uint32_t i = 0; range && i < limit; i++) {
        if (ranges[i] || !atomic_compare_exchange_strong(&ranges[i], &(uint64_t){0}, CLAIMED))
            continue;
        /* Each failure means that the count has grown. */
        for (uint32_t count = piece_count; count <= i;)
            if (atomic_compare_exchange_strong(&piece_count, &count, i + 1))
                break;
        pieces[i].number = mapping->number;
        pieces[i].page_bytes = mapping->page_bytes;
        pieces[i].serial = mapping->serial;
        pieces[i].is_reserved = mapping->is_reserved;
        ranges[i] = range;
        return true;
    }
    return false;
}

/* V8 and the sanitizers reserve more than one piece can hold. */
bool mappings_add(const struct mapping *mapping)
{
    const uint64_t most = MAX_PAGE_COUNT * MAPPINGS_PAGE_BYTES;
    for (uint64_t done = 0; done < mapping->size; done += most) {
        uint64_t rest = mapping->size - done;
        if (!add_piece(mapping, pack(mapping->start + done, rest < most ? rest : most)))
            return false;
    }
    return true;
}

bool mappings_overlap(const struct mappings_choice *choice)
{
    uint32_t count = choice->start < choice->end ? piece_count : 0;
    for (uint32_t i = 0; i < count; i++)
        if (is_chosen(i, ranges[i], choice))
            return true;
    return false;
}

void mappings_release(const struct recording *recording, const struct mapping *part)
{
    if (part->page_bytes && part->serial == recording->serial)
        blocks_shrink(recording, mappings_key(part),
                      part->size / MAPPINGS_PAGE_BYTES * part->page_bytes);
}

/* False if nothing was removed. */
static bool cut_piece(const struct recording *recording, uint32_t index,
                      const struct mappings_choice *choice, struct mapping *removed)
{
    const struct piece *piece = &pieces[index];
    uint64_t range = ranges[index];
    for (int tries = 0; tries < MAX_TRIES && is_chosen(index, range, choice); tries++) {
        uintptr_t low = start_of(range) > choice->start ? start_of(range) : choice->start;
        uintptr_t high = end_of(range) < choice->end ? end_of(range) : choice->end;
        *removed = (struct mapping){
            low, high - low, piece->number, piece->page_bytes, piece->serial, piece->is_reserved};
        uint64_t before = pack(start_of(range), low - start_of(range));
        uint64_t after = pack(high, end_of(range) - high);
        if (!atomic_compare_exchange_strong(&ranges[index], &range, before ? before : after))
            continue;
        struct mapping rest = *removed;
        rest.start = high;
        rest.size = end_of(range) - high;
        if (before && after && !mappings_add(&rest) && rest.page_bytes) {
            region_count(recording->region, COUNTER_UNTRACKED_BLOCKS, 1);
            mappings_release(recording, &rest);
        }
        return true;
    }
    return false;
}

void mappings_cut(const struct recording *recording, const struct mappings_choice *choice,
                  void (*visit)(void *context, const struct mapping *part), void *context)
{
    uint32_t count = piece_count;
    for (uint32_t i = 0; i < count; i++) {
        struct mapping removed;
        if (cut_piece(recording, i, choice, &removed))
            visit(context, &removed);
    }
}
