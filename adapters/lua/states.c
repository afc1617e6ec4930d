#include "states.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

/* Never freed, only reused, so that a handler can follow the list with no lock. */
struct attachment {
    lua_State *_Atomic main; /* NULL while it is free */
    _Atomic uint64_t owner;  /* a thread's number, or 0 */
    _Atomic unsigned visitors;
    struct attachment *next;
};

static struct attachment *_Atomic attachments;
static _Atomic uint64_t thread_count;

static THREAD_LOCAL _Atomic uint64_t thread_number;
THREAD_LOCAL const struct resumption *_Atomic states_resumption;

struct attachment *states_add(lua_State *main)
{
    for (struct attachment *attachment = attachments; attachment; attachment = attachment->next) {
        lua_State *none = NULL;
        if (atomic_compare_exchange_strong(&attachment->main, &none, main))
            return attachment;
    }
    struct attachment *attachment = calloc(1, sizeof *attachment);
    if (!attachment)
        return NULL;
    attachment->main = main;
    attachment->next = attachments;
    while (!atomic_compare_exchange_weak(&attachments, &attachment->next, attachment)) {
    }
    return attachment;
}

static void set_owner(struct attachment *attachment, uint64_t owner)
{
    /* Bounded, since in a forked child the visitor may be a thread that no longer exists. */
    enum { MAX_NAPS = 10000, NAP_US = 100 };
    if (atomic_exchange(&attachment->owner, owner) == owner)
        return;
    for (unsigned naps = 0; attachment->visitors && naps < MAX_NAPS; naps++)
        usleep(NAP_US);
}

void states_adopt(struct attachment *attachment)
{
    if (!thread_number)
        thread_number = ++thread_count;
    set_owner(attachment, thread_number);
}

void states_remove(struct attachment *attachment)
{
    /* os.exit() can close a state from inside one of its coroutines. */
    const struct resumption *resumption = states_innermost((uintptr_t)__builtin_frame_address(0));
    states_set_innermost(resumption);
    for (; resumption; resumption = states_outer(resumption))
        if (states_family(resumption->coroutine) == states_family(attachment->main))
            states_set_innermost(states_outer(resumption));
    set_owner(attachment, 0);
    attachment->main = NULL;
}

void states_visit(states_visitor *visit, void *data)
{
    uint64_t self = thread_number;
    for (struct attachment *attachment = attachments; attachment; attachment = attachment->next) {
        if (!self || attachment->owner != self)
            continue;
        attachment->visitors++;
        lua_Debug innermost_call;
        if (attachment->owner == self)
            visit(data, attachment->main, lua_getstack(attachment->main, 0, &innermost_call));
        attachment->visitors--;
    }
}
