#include "capture/allocation.h"

#include "base/clock.h"
#include "base/raw_syscall.h"
#include "capture/blocks.h"
#include "capture/memory.h"
#include "capture/sample.h"
#include "capture/sampler.h"
#include "capture/switch_stack.h"

enum { STACK_BYTES = 64 * 1024, MAX_DESKS = 1024 };

/* The room to take one sample in. There are as many as have ever been needed at once. */
struct desk {
    alignas(16) char stack[STACK_BYTES];
    const struct recording *recording;
    struct thread_state *thread;
    const struct allocation *allocation;
    bool is_written;
    struct scratch scratch;
    struct thread_state stranger;
    struct thread_context no_context;
};

static _Atomic bool desk_is_taken[MAX_DESKS];
static struct desk *_Atomic desks[MAX_DESKS];

/* After one wait in vain there are no more, until the collector is seen to be reading again. */
static bool write_patiently(const struct recording *recording, const struct record_head *record)
{
    enum { MAX_NAPS = 250 };
    static _Atomic bool gave_up;
    struct timespec nap = timespec_from_ns(NS_PER_MS);
    for (int naps = 0; naps < MAX_NAPS && !gave_up && !recording->region->stop; naps++) {
        if (recording_write_within(recording, record, BLOCKS_LANES))
            return true;
        RAW_SYSCALL(SYS_nanosleep, &nap, NULL);
    }
    bool is_written = blocks_write(recording, record);
    gave_up = !is_written;
    return is_written;
}

static void write_sample(void *argument)
{
    struct desk *desk = argument;
    const struct allocation *allocation = desk->allocation;
    struct unwind_registers registers = {
        .pc = allocation->caller.pc,
        .values = {[UNWIND_SP] = allocation->caller.sp, [UNWIND_FP] = allocation->caller.fp},
        .known = UINT32_C(1) << UNWIND_SP | UINT32_C(1) << UNWIND_FP,
        .pc_is_return = true,
    };
    if (!desk->thread) {
        desk->thread = &desk->stranger;
        desk->stranger.status.context = &desk->no_context;
        desk->stranger.named_ns = 0;
        desk->stranger.tid = (uint32_t)RAW_SYSCALL(SYS_gettid, 0);
    }
    struct record_sample *sample =
        sample_build(desk->recording, desk->thread, &registers, NULL, &desk->scratch);
    sample->head.flags |= SAMPLE_ALLOCATION;
    sample->block = allocation->block;
    desk->is_written = allocation->is_traced ? write_patiently(desk->recording, &sample->head)
                                             : blocks_write(desk->recording, &sample->head);
}

static bool write_at_free_desk(const struct recording *recording, struct thread_state *thread,
                               const struct allocation *allocation)
{
    size_t i = 0;
    while (i < MAX_DESKS && (desk_is_taken[i] || atomic_exchange(&desk_is_taken[i], true)))
        i++;
    if (i < MAX_DESKS && !desks[i])
        desks[i] = memory_map_guarded(sizeof(struct desk));
    struct desk *desk = i < MAX_DESKS ? desks[i] : NULL;
    if (desk) {
        desk->recording = recording;
        desk->thread = thread;
        desk->allocation = allocation;
        switch_stack(desk, write_sample, desk->stack + STACK_BYTES);
    } else {
        region_count(recording->region, COUNTER_LOST_BLOCK_RECORDS, 1);
    }
    bool is_written = desk && desk->is_written;
    if (i < MAX_DESKS)
        desk_is_taken[i] = false;
    return is_written;
}

void allocation_take(const struct recording *recording, struct thread_state *thread,
                     struct allocation *allocation)
{
    struct record_block *block = &allocation->block;
    if (block->bytes > RECORD_MAX_BLOCK_BYTES)
        block->bytes = RECORD_MAX_BLOCK_BYTES;
    blocks_add(recording, allocation->key, block);
    if (write_at_free_desk(recording, thread, allocation))
        return;
    region_count(recording->region, COUNTER_LOST_OBJECTS, block->objects);
    region_count(recording->region, COUNTER_LOST_BYTES, block->bytes);
    if (!block->id)
        region_count(recording->region, COUNTER_UNTRACKED_BLOCKS, 1);
}

bool allocation_memory_holds(const void *address)
{
    for (size_t i = 0; i < MAX_DESKS; i++)
        if (desks[i] && memory_guarded_holds(desks[i], sizeof(struct desk), address))
            return true;
    return false;
}

void allocation_after_fork(void)
{
    /* Or every child would draw the same bytes. */
    lark_private_sampler = (struct sampler){0};
    for (size_t i = 0; i < MAX_DESKS && desks[i]; i++)
        if (desk_is_taken[i])
            desk_is_taken[i] = false;
}
