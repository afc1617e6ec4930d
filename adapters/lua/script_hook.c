#include "script_hook.h"

#include "safe_point.h"
#include "wrapper.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stacklark_lua.h>
#include <stdbool.h>

enum { STEP_INSTRUCTIONS = 100, STACK_SLOTS = 8 };

/* What the debug library set, kept in a weak table by Lua thread. */
struct script_hook {
    lua_Hook function;
    int mask;
    int count;
    int remaining;
};

static const char table_key;

static bool push_table_and_key(lua_State *state, lua_State *thread)
{
    if (!lua_checkstack(state, STACK_SLOTS) || !lua_checkstack(thread, 1))
        return false;
    lua_rawgetp(state, LUA_REGISTRYINDEX, &table_key);
    lua_pushthread(thread);
    lua_xmove(thread, state, 1);
    return true;
}

static struct script_hook *find(lua_State *state, lua_State *thread)
{
    if (!push_table_and_key(state, thread))
        return NULL;
    lua_rawget(state, -2);
    struct script_hook *hook = lua_touserdata(state, -1);
    lua_pop(state, 2);
    return hook;
}

static void on_event(lua_State *state, lua_Debug *event);

static void set_step(lua_State *thread, const struct script_hook *hook)
{
    bool is_near = hook->mask & LUA_MASKCOUNT && hook->remaining < STEP_INSTRUCTIONS;
    int step = is_near ? hook->remaining : STEP_INSTRUCTIONS;
    /* Setting a hook takes a step for each frame, so only when it changes. */
    int mask = hook->mask | LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT;
    if (lua_gethook(thread) != on_event || lua_gethookcount(thread) != step)
        lua_sethook(thread, on_event, mask, step);
}

static bool counts_down(lua_State *state, struct script_hook *hook)
{
    if (!(hook->mask & LUA_MASKCOUNT))
        return false;
    hook->remaining -= lua_gethookcount(state);
    bool is_due = hook->remaining <= 0;
    if (is_due)
        hook->remaining = hook->count;
    set_step(state, hook);
    return is_due;
}

static void on_event(lua_State *state, lua_Debug *event)
{
    lark_lua_safe_point(state, event);
    struct script_hook *hook = find(state, state);
    if (!hook) {
        /* A new coroutine inherits the C side of a hook, but not the script's function. */
        lua_sethook(state, NULL, 0, 0);
        return;
    }
    int kind = event->event == LUA_HOOKTAILCALL ? LUA_HOOKCALL : event->event;
    if (kind == LUA_HOOKCOUNT ? counts_down(state, hook) : hook->mask & 1 << kind)
        hook->function(state, event);
}

/* Puts ours in the place of the hook that the debug library has just set, if any. */
static void take_over(lua_State *state, lua_State *thread)
{
    safe_point_pause(thread);
    struct script_hook theirs = {lua_gethook(thread), lua_gethookmask(thread),
                                 lua_gethookcount(thread), lua_gethookcount(thread)};
    safe_point_resume();
    if (!theirs.function || !push_table_and_key(state, thread))
        return;
    *(struct script_hook *)lua_newuserdatauv(state, sizeof theirs, 0) = theirs;
    lua_rawset(state, -3);
    lua_pop(state, 1);
    set_step(thread, &theirs);
}

static lua_State *chosen_thread(lua_State *state)
{
    return lua_isthread(state, 1) ? lua_tothread(state, 1) : state;
}

static int debug_sethook(lua_State *state)
{
    lua_State *thread = chosen_thread(state);
    wrapper_call_original(state);
    take_over(state, thread);
    return 0;
}

/* The original would call ours an external hook, so its answer is corrected. */
static int debug_gethook(lua_State *state)
{
    lua_State *thread = chosen_thread(state);
    safe_point_reach(state, NULL);
    const struct script_hook *hook = lua_gethook(thread) == on_event ? find(state, thread) : NULL;
    if (hook) {
        lua_sethook(thread, hook->function, hook->mask, hook->count);
        int count = wrapper_call_original(state);
        set_step(thread, hook);
        return count;
    }
    safe_point_pause(thread);
    lua_Hook other = lua_gethook(thread);
    safe_point_resume();
    if (other && other != on_event)
        return wrapper_call_original(state);
    luaL_pushfail(state);
    return 1;
}

static bool script_has_hook(lua_State *state)
{
    if (lua_getfield(state, -1, "gethook") == LUA_TFUNCTION)
        lua_call(state, 0, 1);
    bool has_hook = lua_isfunction(state, -1);
    lua_pop(state, 1);
    return has_hook;
}

void script_hook_share(lua_State *state)
{
    lua_newtable(state);
    lua_newtable(state);
    lua_pushliteral(state, "k");
    lua_setfield(state, -2, "__mode");
    lua_setmetatable(state, -2);
    lua_rawsetp(state, LUA_REGISTRYINDEX, &table_key);

    luaL_getsubtable(state, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(state, -1, LUA_DBLIBNAME) == LUA_TTABLE) {
        if (script_has_hook(state))
            take_over(state, state);
        wrapper_install(state, "sethook", debug_sethook);
        wrapper_install(state, "gethook", debug_gethook);
    }
    lua_pop(state, 2);
}
