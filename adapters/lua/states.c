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
    attachment->owner = owner;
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
    set_owner(attachment, 0);
    attachment->main = NULL;
}

bool states_visit_running(void (*visit)(lua_State *state))
{
    const struct resumption *resumption = states_innermost();
    bool any = resumption != NULL;
    if (resumption)
        visit(resumption->coroutine);

    uint64_t self = thread_number;
    for (struct attachment *attachment = attachments; attachment; attachment = attachment->next) {
        if (!self || attachment->owner != self)
            continue;
        attachment->visitors++;
        lua_Debug innermost_call;
        if (attachment->owner == self && lua_getstack(attachment->main, 0, &innermost_call)) {
            visit(attachment->main);
            any = true;
        }
        attachment->visitors--;
    }
    return any;
}
