/* Hosts Lua in the less usual ways. Runs the script that it is given in the first of two states. */
#include "support/program.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stacklark_lua.h>
#include <stdlib.h>
#include <string.h>

static lua_State *first, *second;

/* What has been freed is overwritten, and stays so. */
static void *allocate(void *unused, void *block, size_t old_size, size_t size)
{
    (void)unused;
    void *fresh = size ? malloc(size) : NULL;
    if (block && fresh)
        memcpy(fresh, block, old_size < size ? old_size : size);
    if (block)
        memset(block, 0xa5, old_size);
    return fresh;
}

static int native_work(lua_State *state)
{
    burn_cpu(luaL_checknumber(state, 1));
    return 0;
}

static int in_second(lua_State *state)
{
    burn_cpu(0.1);
    CHECK(luaL_dostring(second, luaL_checkstring(state, 1)) == LUA_OK);
    return 0;
}

/* As a library does that has kept the main thread for its callbacks. */
static int fail_on_main(lua_State *state)
{
    (void)state;
    luaL_loadstring(first, "error 'expected'");
    lua_call(first, 0, 0);
    return 0;
}

static void silent_hook(lua_State *state, lua_Debug *event)
{
    (void)state;
    (void)event;
}

static int set_hook(lua_State *state)
{
    lua_sethook(state, lua_toboolean(state, 1) ? silent_hook : NULL, LUA_MASKCOUNT, 1000);
    return 0;
}

static lua_State *open_state(void)
{
    lua_State *state = lua_newstate(allocate, NULL);
    luaL_openlibs(state);
    lua_register(state, "work", native_work);
    lua_register(state, "run_in_second", in_second);
    lua_register(state, "fail_on_main", fail_on_main);
    lua_register(state, "set_hook", set_hook);
    CHECK(lark_lua_attach(state) == 0);
    return state;
}

__attribute__((destructor)) static void after_lua(void)
{
    burn_cpu(0.05);
}

int main(int count, char **arguments)
{
    first = open_state();
    second = open_state();
    CHECK(count == 2 && luaL_dostring(first, arguments[1]) == LUA_OK);
}
