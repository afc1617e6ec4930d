#include "agent/heap.h"

#include "agent/sampling.h"
#include "base/raw_syscall.h"
#include "capture/mappings.h"

#include <sys/mman.h>

#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

/* If one of these were blocked, a fault would kill the program without a word to its handler. */
#define FAULTS                                                                              \
    (BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGTRAP) | \
     BIT_OF(SIGSYS))

/* A spell in which no handler of the program's runs. One that jumped away would leave a lane or a
 * desk claimed, one that forked would return to a region that is gone, and a collector that scans
 * from its stack pointer would be misled by our stack. */
struct spell {
    struct recording *recording;
    uint64_t mask;
    int saved_errno;
};

static _Atomic uint64_t last_mapping;

struct recording *heap_acquire(void)
{
    struct recording *recording = recording_acquire();
    if (recording && (!recording->alloc_interval_bytes || recording->region->stop)) {
        recording_release();
        return NULL;
    }
    return recording;
}

static void end_spell(const struct spell *spell)
{
    if (spell->recording)
        recording_release();
    errno = spell->saved_errno;
    RAW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &spell->mask, NULL, sizeof spell->mask);
}

static bool begin_spell(struct spell *spell)
{
    /* After a retreat there must be no system call. */
    if (!recording_alloc_interval_bytes())
        return false;
    uint64_t blocked = ~FAULTS;
    *spell = (struct spell){.saved_errno = errno};
    if (RAW_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &spell->mask, sizeof blocked) < 0)
        return false;
    spell->recording = heap_acquire();
    if (!spell->recording)
        end_spell(spell);
    return spell->recording;
}

static void take(const struct recording *recording, struct allocation *allocation)
{
    struct thread *thread = CONTEXT_LOAD(&thread_self);
    if (!thread || sampling_wants(thread))
        allocation_take(recording, thread ? &thread->state : NULL, allocation);
}

void heap_take(struct allocation *allocation)
{
    struct spell spell;
    if (begin_spell(&spell)) {
        take(spell.recording, allocation);
        end_spell(&spell);
    }
}

uint64_t lark_private_draw(size_t size)
{
    uint64_t interval_bytes = recording_alloc_interval_bytes();
    if (interval_bytes)
        return sampler_draw(interval_bytes, size);
    /* Joining a session starts the sampler afresh. */
    lark_private_sampler = (struct sampler){.room_bytes = UINT64_MAX};
    return 0;
}

static uint64_t key_of(const void *block)
{
    return blocks_key(BLOCK_MALLOC, (uintptr_t)block);
}

void lark_private_allocated(const void *block, size_t size, uint64_t bytes,
                            const struct caller *caller)
{
    heap_take(&(struct allocation){
        key_of(block), {.bytes = bytes, .objects = sampler_objects(bytes, size)}, *caller, false});
}

/* A free or a move has no spell, which would cost more than all the rest of it. No handler may jump
 * out of the allocator anyway, and heap_after_fork() sees to one that forks. */
static THREAD_LOCAL volatile uint8_t open_changes;

static bool change(uint64_t key, uint64_t new_key)
{
    int saved_errno = errno;
    open_changes++;
    struct recording *recording = heap_acquire();
    bool is_sampled = recording && blocks_hold(recording, key);
    if (is_sampled && new_key)
        blocks_move(recording, key, new_key);
    else if (is_sampled)
        blocks_free(recording, key);
    if (recording)
        recording_release();
    open_changes--;
    errno = saved_errno;
    return is_sampled;
}

void heap_drop(uint64_t key)
{
    change(key, 0);
}

bool heap_move(uint64_t key, uint64_t new_key)
{
    return change(key, new_key);
}

void heap_after_fork(const struct recording *parents)
{
    allocation_after_fork();
    /* The handler may return to code that is using the parent's region, which a child lacks. */
    if (open_changes && parents->region)
        RAW_SYSCALL(SYS_mmap, parents->region, region_size(true), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

void lark_private_freed(const void *block)
{
    heap_drop(key_of(block));
}

bool lark_private_moved(const void *block, const void *new_block)
{
    return heap_move(key_of(block), key_of(new_block));
}

static void add_mapping(const struct recording *recording, struct mapping mapping,
                        const struct caller *caller)
{
    mapping.number = ++last_mapping;
    uint64_t bytes =
        mapping.is_reserved ? 0 : sampler_draw(recording->alloc_interval_bytes, mapping.size);
    if (bytes) {
        /* A whole number for each page, so that the last part to go leaves nothing. */
        uint64_t page_count = mapping.size / MAPPINGS_PAGE_BYTES;
        mapping.page_bytes = bytes / page_count;
        mapping.serial = recording->serial;
        struct record_block block = {0, mapping.page_bytes * page_count,
                                     sampler_objects(bytes, mapping.size), RECORD_MAPPING_CLASS};
        take(recording, &(struct allocation){mappings_key(&mapping), block, *caller, false});
    }
    if (!mappings_add(&mapping) && (bytes || mapping.is_reserved)) {
        region_count(recording->region, COUNTER_UNTRACKED_BLOCKS, 1);
        blocks_free(recording, mappings_key(&mapping));
    }
}

void lark_private_mapped(uintptr_t start, size_t size, enum mapping_kind kind,
                         const struct caller *caller)
{
    struct spell spell;
    if (kind != MAPPING_UNKNOWN && size && begin_spell(&spell)) {
        add_mapping(spell.recording,
                    (struct mapping){start, size, .is_reserved = kind == MAPPING_RESERVED}, caller);
        end_spell(&spell);
    }
}

struct cut {
    struct spell spell;
    const struct caller *caller;
};

static void cut_range(struct cut *cut, const struct mappings_choice *choice,
                      void (*visit)(void *context, const struct mapping *part))
{
    if (mappings_overlap(choice) && begin_spell(&cut->spell)) {
        mappings_cut(cut->spell.recording, choice, visit, cut);
        end_spell(&cut->spell);
    }
}

static void open_part(void *context, const struct mapping *part)
{
    const struct cut *cut = context;
    add_mapping(cut->spell.recording, (struct mapping){.start = part->start, .size = part->size},
                cut->caller);
}

void lark_private_opened(uintptr_t start, size_t size, const struct caller *caller)
{
    struct mappings_choice reserved = {start, start + size, UINT64_MAX, .only_reserved = true};
    cut_range(&(struct cut){.caller = caller}, &reserved, open_part);
}

static void drop_part(void *context, const struct mapping *part)
{
    mappings_release(((struct cut *)context)->spell.recording, part);
}

void lark_private_unmapped(uintptr_t start, size_t size, uint64_t last)
{
    cut_range(&(struct cut){0}, &(struct mappings_choice){start, start + size, last, false},
              drop_part);
}

enum mapping_kind lark_private_mapping_at(uintptr_t address, uint64_t *last)
{
    *last = last_mapping;
    struct mappings_choice choice = {address, address + 1, *last, false};
    if (!mappings_overlap(&choice))
        return MAPPING_UNKNOWN;
    choice.only_reserved = true;
    return mappings_overlap(&choice) ? MAPPING_RESERVED : MAPPING_IN_USE;
}

void lark_private_note_hidden_allocator(void)
{
    struct recording *recording = heap_acquire();
    if (recording) {
        region_count(recording->region, COUNTER_HIDDEN_ALLOCATOR, 1);
        recording_release();
    }
}
