/* Brings the interpreter to a safe point when a sample has been taken.
 *
 * A Lua stack cannot be read from a signal handler, but a debug hook can be set from one. Ours
 * fires at the next call, return or instruction, while the stack is still as it was sampled, and
 * takes itself off. Between samples a script runs with no hook, at full speed. */
#pragma once

#include "base/macros.h"

#include <lua.h>
#include <signal.h>
#include <stacklark.h>

/* The lark_hooks function. Signal-safe. */
int safe_point_request(void *unused, const struct lark_registers *registers);

extern THREAD_LOCAL volatile sig_atomic_t safe_point_is_wanted;
void safe_point_complete(lua_State *state, const lua_Debug *event);

/* Completes the waiting samples, if there are any. `event` is the hook's, or NULL outside one. */
static inline void safe_point_reach(lua_State *state, const lua_Debug *event)
{
    if (UNLIKELY(safe_point_is_wanted))
        safe_point_complete(state, event);
}

/* While it is paused the calling thread sets no hook, so that hooks can be read and changed.
 * Pausing takes ours off `state`. */
void safe_point_pause(lua_State *state);
void safe_point_resume(void);
