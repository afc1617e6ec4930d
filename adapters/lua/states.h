/* Which Lua code a thread is running: the states attached to it, and the coroutines that it is
 * in the middle of resuming. Its own signal handler reads both. */
#pragma once

#include "base/macros.h"

#include <lua.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* It lies on the C stack, for as long as lua_resume() runs. An error that a C function raises on
 * the resumer's state jumps over it, so one is believed only while it is whole and in the part of
 * the stack that is in use. */
struct resumption {
    lua_State *coroutine;
    lua_State *from; /* may be NULL */
    const struct resumption *outer;
    uintptr_t check;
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

static inline uintptr_t states_check_of(const struct resumption *resumption)
{
    return ~(uintptr_t)resumption + 3 * (uintptr_t)resumption->coroutine +
           5 * (uintptr_t)resumption->from + 9 * (uintptr_t)resumption->outer;
}

/* NULL unless it is believed. The stack is in use above `floor`. */
static inline const struct resumption *states_believed(const struct resumption *resumption,
                                                       uintptr_t floor)
{
    return (uintptr_t)resumption > floor && resumption->check == states_check_of(resumption)
               ? resumption
               : NULL;
}

static inline const struct resumption *states_innermost(uintptr_t floor)
{
    return states_believed(atomic_load_explicit(&states_resumption, memory_order_acquire), floor);
}

static inline const struct resumption *states_outer(const struct resumption *resumption)
{
    return states_believed(resumption->outer, (uintptr_t)resumption);
}

static inline void states_set_innermost(const struct resumption *resumption)
{
    atomic_store_explicit(&states_resumption, resumption, memory_order_release);
}

/* Stands for a state and all its coroutines. */
static inline const void *states_family(lua_State *state)
{
    return lua_topointer(state, LUA_REGISTRYINDEX);
}

typedef void states_visitor(void *data, lua_State *state, bool is_running);

/* Visits the main Lua thread of each state that the calling thread has. Signal-safe. */
void states_visit(states_visitor *visit, void *data);
