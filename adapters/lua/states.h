/* Which Lua code a thread is running: the states attached to it, and the coroutines that it is
 * in the middle of resuming. Its own signal handler reads both. */
#pragma once

#include "base/macros.h"

#include <lua.h>
#include <stdatomic.h>
#include <stdbool.h>

/* It lies on the C stack, for as long as lua_resume() runs. */
struct resumption {
    lua_State *coroutine;
    lua_State *from; /* may be NULL */
    const struct resumption *outer;
};

struct attachment;

/* Returns NULL if memory ran out. It belongs to no thread yet. */
struct attachment *states_add(lua_State *main);

/* Gives it to the calling thread. Once this returns, no other thread's handler touches the state.
 */
void states_adopt(struct attachment *attachment);

/* Likewise, but no handler at all does, and the attachment is gone. */
void states_remove(struct attachment *attachment);

extern THREAD_LOCAL const struct resumption *_Atomic states_resumption;

static inline const struct resumption *states_innermost(void)
{
    return atomic_load_explicit(&states_resumption, memory_order_acquire);
}

static inline void states_set_innermost(const struct resumption *resumption)
{
    atomic_store_explicit(&states_resumption, resumption, memory_order_release);
}

/* Calls `visit` with each Lua thread that may be the next to run an instruction on the calling
 * thread, and returns whether there was one. Signal-safe. */
bool states_visit_running(void (*visit)(lua_State *state));
