#include "safe_point.h"

#include "frames.h"
#include "states.h"

#include <errno.h>
#include <stacklark_lua.h>

THREAD_LOCAL volatile sig_atomic_t safe_point_is_wanted;
static THREAD_LOCAL volatile sig_atomic_t is_paused;

static void on_event(lua_State *state, lua_Debug *event)
{
    /* Paused, or a tick could set half of a hook, which the rest of this call would then clear. */
    safe_point_pause(state);
    safe_point_resume();
    safe_point_reach(state, event);
}

static void set_hook(lua_State *state)
{
    lua_Hook hook = lua_gethook(state);
    if (!is_paused && (!hook || hook == on_event))
        lua_sethook(state, on_event, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

int safe_point_request(void *unused)
{
    (void)unused;
    bool is_running = states_visit_running(set_hook);
    if (is_running)
        safe_point_is_wanted = true;
    return is_running;
}

void safe_point_complete(lua_State *state, const lua_Debug *event)
{
    /* The script may be about to read the errno of the call that is returning. */
    int saved_errno = errno;
    safe_point_is_wanted = false;
    /* A function that is only now being called was not on the sampled stack. */
    frames_complete_samples(state, event && event->event == LUA_HOOKCALL);
    errno = saved_errno;
}

void lark_lua_safe_point(lua_State *state)
{
    if (state)
        safe_point_reach(state, NULL);
}

void safe_point_pause(lua_State *state)
{
    is_paused = true;
    if (lua_gethook(state) == on_event)
        lua_sethook(state, NULL, 0, 0);
}

void safe_point_resume(void)
{
    is_paused = false;
}
