#pragma once

#include <lua.h>

/* Replaces coroutine.resume and coroutine.wrap, since Lua does not say which coroutine is running.
 * May raise. */
void coroutines_follow(lua_State *state);
