/* What the wrappers of the allocator ask of the agent. Private, like guest.h.
 *
 * They come here only when the sampler or the filter says so. Every call is signal-safe, keeps
 * errno, and does nothing in a process whose allocations are not being recorded. */
#pragma once

#include "capture/allocation.h"
#include "capture/blocks.h"
#include "capture/sampler.h"

/* Counts a block that is about to be allocated. Returns the bytes that it will stand for, or 0. */
EXPORTED uint64_t lark_private_draw(size_t size);

EXPORTED void lark_private_allocated(const void *block, size_t size, uint64_t bytes,
                                     const struct caller *caller);

/* Both come before the address is given up, or another thread's block could be taken for it. */
EXPORTED void lark_private_freed(const void *block);
EXPORTED bool lark_private_moved(const void *block, const void *new_block); /* if it is sampled */

enum mapping_kind { MAPPING_UNKNOWN, MAPPING_RESERVED, MAPPING_IN_USE };

/* These take whole pages of anonymous memory. */
EXPORTED void lark_private_mapped(uintptr_t start, size_t size, enum mapping_kind kind,
                                  const struct caller *caller);

/* The range has become accessible, so what was reserved of it is now in use. */
EXPORTED void lark_private_opened(uintptr_t start, size_t size, const struct caller *caller);

/* What is mapped at an address. Mappings are numbered, and `*last` is set to the latest. */
EXPORTED enum mapping_kind lark_private_mapping_at(uintptr_t address, uint64_t *last);

/* Leaves alone the mappings that came after number `last`. */
EXPORTED void lark_private_unmapped(uintptr_t start, size_t size, uint64_t last);

/* Says that some of the program's allocations cannot be seen. */
EXPORTED void lark_private_note_hidden_allocator(void);

/* The rest are for the agent itself, and take any kind of key. */

/* Samples the calling thread's allocation, if the thread is to be sampled. */
void heap_take(struct allocation *allocation);
void heap_drop(uint64_t key);
bool heap_move(uint64_t key, uint64_t new_key);

/* The recording, acquired, if it follows allocations. Otherwise NULL. */
struct recording *heap_acquire(void);

/* Context: the child, just after fork, with the recording that it has lost. */
void heap_after_fork(const struct recording *parents);
