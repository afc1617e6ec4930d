#include "safe_point.h"

#include "frames.h"
#include "states.h"

#include <errno.h>
#include <stacklark_lua.h>

THREAD_LOCAL volatile sig_atomic_t safe_point_is_wanted;
static THREAD_LOCAL volatile sig_atomic_t is_paused;

/* The last hook of a host or a script that gave us a safe point, and so will again. */
static THREAD_LOCAL volatile lua_Hook helpful_hook;

static void on_event(lua_State *state, lua_Debug *event)
{
    /* Paused, or a tick could set half of a hook, which the rest of this call would then clear. */
    safe_point_pause(state);
    safe_point_resume();
    safe_point_reach(state, event);
}

struct request {
    bool is_running;
    bool is_refused;
};

/* An idle state gets the hook too: a C function that was sampled may go on to call it. */
static void set_hook(void *data, lua_State *state, bool is_running)
{
    struct request *request = data;
    lua_Hook hook = lua_gethook(state);
    request->is_running |= is_running;
    if (hook && hook != on_event)
        request->is_refused |= is_running && hook != helpful_hook;
    else if (!is_paused)
        lua_sethook(state, on_event, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

int safe_point_request(void *unused, const struct lark_registers *registers)
{
    (void)unused;
    struct request request = {0};
    const struct resumption *resumption = states_innermost(registers->sp);
    if (resumption)
        set_hook(&request, resumption->coroutine, true);
    states_visit(set_hook, &request);
    /* The next safe point could be far off, and its frames would be another function's. */
    if (request.is_refused)
        return -1;
    if (request.is_running)
        safe_point_is_wanted = true;
    return request.is_running;
}

void safe_point_complete(lua_State *state, const lua_Debug *event)
{
    /* The script may be about to read the errno of the call that is returning. */
    int saved_errno = errno;
    /* A function that is only now being called was not on the sampled stack. */
    frames_complete_samples(state, event && event->event == LUA_HOOKCALL, &safe_point_is_wanted);
    errno = saved_errno;
}

void lark_lua_safe_point(lua_State *state, const lua_Debug *event)
{
    if (!state)
        return;
    helpful_hook = lua_gethook(state);
    safe_point_reach(state, event);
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
