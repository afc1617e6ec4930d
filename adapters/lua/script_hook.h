/* Shares a Lua thread's one debug hook with the script.
 *
 * Setting a hook restarts its count, so a handler that borrowed the hook at each tick would starve
 * a script's count hook. Instead, while a script has a hook, ours stays on in its place, counts in
 * short steps, and passes on exactly the events that were asked for. */
#pragma once

#include <lua.h>

/* Replaces debug.sethook and debug.gethook, and takes over a hook that is already set. May raise.
 */
void script_hook_share(lua_State *state);
