/* Takes the stack of the calling thread: native frames, and a runtime's among them. Signal-safe. */
#pragma once

#include "capture/recording.h"
#include "capture/thread_state.h"
#include "unwind/unwind.h"

struct stack_request {
    const struct recording *recording;  /* NULL if the frames stay in this process */
    const struct thread_state *thread;  /* NULL if nothing is known of the thread */
    struct unwind_registers *registers; /* used up */
    const void *ucontext;               /* NULL if a call takes the stack */
    struct scratch *scratch;
    uint32_t depth;
    bool may_wait; /* for a safe point */
};

struct stack_result {
    uint32_t count;
    enum unwind_end end;
    bool waits; /* the managed frames will follow; `scratch->positions` go with the frames */
};

/* Stores up to `depth` frames and two marks, leaf first. */
struct stack_result stack_take(const struct stack_request *request, uint64_t *frames);
