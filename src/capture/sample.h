/* The one sampling routine that every trigger shares. Signal-safe. */
#pragma once

#include "capture/recording.h"
#include "capture/thread_state.h"
#include "unwind/unwind.h"

/* Builds a sample of the calling thread in `scratch`, with its stack, tags and labels but no
 * weight. `registers` are used up; `ucontext` is NULL if a call takes the sample. */
struct record_sample *sample_build(const struct recording *recording, struct thread_state *thread,
                                   struct unwind_registers *registers, const void *ucontext,
                                   struct scratch *scratch);

/* Writes it, or counts it and its time as lost. */
void sample_write(const struct recording *recording, const struct record_sample *sample);

/* Charges time that no sample caught to a thread's start routine, which is a frame or 0. Any thread
 * may do it, with `name` NULL for its own. */
void sample_write_unsampled(const struct recording *recording, uint32_t tid, const char *name,
                            uint64_t start_routine, uint64_t cpu_ns, uint64_t wall_ns);
