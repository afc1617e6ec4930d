/* Asks a runtime for its frames. Signal-safe. */
#pragma once

#include "capture/recording.h"
#include "capture/thread_state.h"
#include "unwind/unwind.h"

/* Runs the thread's simulator and walker hooks, and leaves up to `capacity` entries in
 * `scratch->entries`. Returns how many, or -1 if the frames cannot be had now. */
int managed_walk(const struct recording *recording, const struct thread_state *thread,
                 const struct unwind_registers *registers, const void *ucontext,
                 struct scratch *scratch, uint32_t capacity);

/* Stores up to `capacity` entries and returns how many. If there are more frames than that, the
 * last entry is a mark. */
uint32_t managed_convert(const struct recording *recording, const struct lark_frame *frames,
                         size_t count, struct managed_entry *entries, uint32_t capacity);
