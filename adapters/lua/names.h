/* Names for Lua's functions, which have none of their own. No call raises a Lua error. */
#pragma once

#include <lua.h>
#include <stacklark.h>

/* `call` has been filled in with "S" and "n". */
lark_function names_of_lua_function(const lua_Debug *call);

/* The name under which a loaded module holds it, such as "string.rep", or 0.
 * Needs five free slots on the stack. */
lark_function names_of_c_function(lua_State *state, lua_CFunction function);
