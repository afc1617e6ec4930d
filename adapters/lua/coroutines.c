#include "coroutines.h"

#include "safe_point.h"
#include "states.h"
#include "wrapper.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stacklark_lua.h>

/* A yield is a longjmp, after which the processor mispredicts the return of every C frame. */
#define FRAMELESS static inline __attribute__((always_inline))

/* The hook for a sample taken on one side of a switch would fire only when that side next ran. */
FRAMELESS void enter(struct resumption *resumption, lua_State *coroutine, lua_State *from)
{
    if (from)
        safe_point_reach(from, NULL);
    *resumption = (struct resumption){coroutine, from, states_innermost((uintptr_t)resumption), 0};
    resumption->check = states_check_of(resumption);
    states_set_innermost(resumption);
}

FRAMELESS void leave(const struct resumption *resumption)
{
    if (resumption->coroutine != resumption->from)
        safe_point_reach(resumption->coroutine, NULL);
    states_set_innermost(resumption->outer);
}

FRAMELESS int resume(lua_State *coroutine, lua_State *from, int argument_count, int *result_count)
{
    struct resumption resumption;
    enter(&resumption, coroutine, from);
    int status = lua_resume(coroutine, from, argument_count, result_count);
    leave(&resumption);
    return status;
}

int lark_lua_resume(lua_State *coroutine, lua_State *from, int argument_count, int *result_count)
{
    return resume(coroutine, from, argument_count, result_count);
}

/* Hands the top `count` values to the coroutine. Returns how many came back, or -1 with the error
 * on the stack. The messages are the standard library's, which scripts may look for. */
FRAMELESS int transfer(lua_State *state, lua_State *coroutine, int count)
{
    /* Our calls into Lua cost more than its library's own, so the needless ones are left out. */
    if (count && !lua_checkstack(coroutine, count)) {
        lua_pushliteral(state, "too many arguments to resume");
        return -1;
    }
    if (count)
        lua_xmove(state, coroutine, count);
    int status = resume(coroutine, state, count, &count);
    bool failed = status != LUA_OK && status != LUA_YIELD;
    if (!failed && count >= LUA_MINSTACK && !lua_checkstack(state, count + 1)) {
        lua_pop(coroutine, count);
        lua_pushliteral(state, "too many results to resume");
        return -1;
    }
    if (failed || count)
        lua_xmove(coroutine, state, failed ? 1 : count);
    return failed ? -1 : count;
}

static int coroutine_resume(lua_State *state)
{
    luaL_checktype(state, 1, LUA_TTHREAD);
    int count = transfer(state, lua_tothread(state, 1), lua_gettop(state) - 1);
    lua_pushboolean(state, count >= 0);
    lua_replace(state, 1);
    return lua_gettop(state);
}

static int coroutine_call(lua_State *state)
{
    lua_State *coroutine = lua_tothread(state, lua_upvalueindex(1));
    int count = transfer(state, coroutine, lua_gettop(state));
    if (count >= 0)
        return count;

    /* A wrapped coroutine that fails is closed, and closing may replace the error. */
    int status = lua_status(coroutine);
    if (status > LUA_YIELD) {
        struct resumption resumption;
        enter(&resumption, coroutine, state);
#if LUA_VERSION_RELEASE_NUM >= 50406
        status = lua_closethread(coroutine, state);
#else
        status = lua_resetthread(coroutine);
#endif
        leave(&resumption);
        lua_xmove(coroutine, state, 1);
    }
    if (status != LUA_ERRMEM && lua_type(state, -1) == LUA_TSTRING) {
        luaL_where(state, 1);
        lua_rotate(state, -2, 1);
        lua_concat(state, 2);
    }
    return lua_error(state);
}

static int coroutine_wrap(lua_State *state)
{
    luaL_checktype(state, 1, LUA_TFUNCTION);
    lua_State *coroutine = lua_newthread(state);
    lua_pushvalue(state, 1);
    lua_xmove(state, coroutine, 1);
    lua_pushcclosure(state, coroutine_call, 1);
    return 1;
}

/* Closing runs the coroutine's __close methods. */
static int coroutine_close(lua_State *state)
{
    lua_State *coroutine = lua_tothread(state, 1);
    /* Any other has nothing to close, or makes the original raise an error. */
    if (!coroutine || lua_status(coroutine) == LUA_OK)
        return wrapper_call_original(state);
    struct resumption resumption;
    enter(&resumption, coroutine, state);
    int count = wrapper_call_original(state);
    leave(&resumption);
    return count;
}

/* A function that a script has put there, such as a scheduler's, stays. */
static void replace(lua_State *state, const char *name, lua_CFunction function)
{
    lua_getfield(state, -1, name);
    if (lua_iscfunction(state, -1)) {
        lua_pushcfunction(state, function);
        lua_setfield(state, -3, name);
    }
    lua_pop(state, 1);
}

void coroutines_follow(lua_State *state)
{
    luaL_getsubtable(state, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(state, -1, LUA_COLIBNAME) == LUA_TTABLE) {
        replace(state, "resume", coroutine_resume);
        replace(state, "wrap", coroutine_wrap);
        wrapper_install(state, "close", coroutine_close);
    }
    lua_pop(state, 2);
}
