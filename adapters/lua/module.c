/* Attaching a state, and the functions that scripts call. */
#include "coroutines.h"
#include "frames.h"
#include "safe_point.h"
#include "script_hook.h"
#include "states.h"

#include <errno.h>
#include <lauxlib.h>
#include <stacklark_lua.h>
#include <stacklark_profile.h>

static const char attachment_key;

static int detach(lua_State *state)
{
    struct attachment **attachment = lua_touserdata(state, 1);
    if (*attachment)
        states_remove(*attachment);
    *attachment = NULL;
    return 0;
}

/* The registry holds the attachment, and lua_close() finalises it before it frees the state. */
static struct attachment **set_up(lua_State *state)
{
    frames_find_interpreter(state);
    struct attachment **attachment = lua_newuserdatauv(state, sizeof(struct attachment *), 0);
    *attachment = NULL;
    lua_newtable(state);
    lua_pushcfunction(state, detach);
    lua_setfield(state, -2, "__gc");
    lua_setmetatable(state, -2);
    lua_rawsetp(state, LUA_REGISTRYINDEX, &attachment_key);

    coroutines_follow(state);
    script_hook_share(state);
    luaL_getsubtable(state, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(state, luaopen_stacklark);
    lua_setfield(state, -2, "stacklark");
    return attachment;
}

static int attach(lua_State *state)
{
    lua_rawgetp(state, LUA_REGISTRYINDEX, &attachment_key);
    struct attachment **attachment = lua_touserdata(state, -1);
    if (!attachment)
        attachment = set_up(state);
    lua_rawgeti(state, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    if (!*attachment)
        *attachment = states_add(lua_tothread(state, -1));
    struct lark_hooks hooks = {.size = sizeof hooks, .request_safe_point = safe_point_request};
    if (!*attachment || lark_thread_set_hooks(&hooks) != 0)
        return luaL_error(state, "stacklark: not enough memory");
    states_adopt(*attachment);
    return 0;
}

int lark_lua_attach(lua_State *state)
{
    if (!state)
        return -EINVAL;
    if (!lua_checkstack(state, 1))
        return -ENOMEM;
    lua_pushcfunction(state, attach);
    if (lua_pcall(state, 0, 0, 0) == LUA_OK)
        return 0;
    lua_pop(state, 1);
    return -ENOMEM;
}

/* Returns true, or nil, a message and the errno, as the io library does. */
static int push_result(lua_State *state, int error, const char *subject)
{
    errno = -error;
    return luaL_fileresult(state, error == 0, subject);
}

static int set_tag(lua_State *state, lark_tag (*set)(lark_tag tag))
{
    lua_pushstring(state, lark_tag_name(set(lark_tag_intern(luaL_optstring(state, 1, NULL)))));
    return 1;
}

static int script_set_tag(lua_State *state)
{
    return set_tag(state, lark_set_user_tag);
}

static int script_set_vm_tag(lua_State *state)
{
    return set_tag(state, lark_set_vm_tag);
}

static int script_set_label(lua_State *state)
{
    const char *key = luaL_checkstring(state, 1);
    return push_result(state, lark_set_label(key, luaL_optstring(state, 2, NULL)), key);
}

static lua_Integer option(lua_State *state, const char *name, lua_Integer limit)
{
    int is_integer = lua_getfield(state, 1, name) == LUA_TNIL;
    lua_Integer value = is_integer ? 0 : lua_tointegerx(state, -1, &is_integer);
    if (!is_integer || value < 0 || value > limit)
        luaL_error(state, "option '%s' must be a whole number up to %I", name, limit);
    return value;
}

static int script_start(lua_State *state)
{
    enum { NS_PER_US = 1000 };
    struct lark_profiler_options options = {.size = sizeof options};
    if (!lua_isnoneornil(state, 1)) {
        luaL_checktype(state, 1, LUA_TTABLE);
        options.period_ns =
            (uint64_t)option(state, "period_us", LARK_MAX_PERIOD_NS / NS_PER_US) * NS_PER_US;
        options.depth = (uint32_t)option(state, "depth", LARK_MAX_DEPTH);
        lua_getfield(state, 1, "wall");
        options.trigger = lua_toboolean(state, -1) ? LARK_INTERRUPTER : LARK_CPU_TIMERS;
    }
    return push_result(state, lark_profiler_start(&options), "start");
}

static int script_write(lua_State *state)
{
    const char *path = luaL_checkstring(state, 1);
    return push_result(state, lark_profiler_write(path), path);
}

static int script_stop(lua_State *state)
{
    const char *path = luaL_optstring(state, 1, NULL);
    int error = lark_profiler_stop();
    return path && !error ? script_write(state) : push_result(state, error, "stop");
}

int luaopen_stacklark(lua_State *state)
{
    static const luaL_Reg functions[] = {
        {"set_tag", script_set_tag},
        {"set_vm_tag", script_set_vm_tag},
        {"set_label", script_set_label},
        {"start", script_start},
        {"stop", script_stop},
        {"write", script_write},
        {0},
    };
    luaL_checkversion(state);
    attach(state);
    luaL_newlib(state, functions);
    return 1;
}
