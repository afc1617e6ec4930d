/* SIGEV_THREAD: the C library starts a thread for each notification, out of our reach. */
#include "preload/preload.h"
#include "preload/real.h"
#include "preload/threads.h"

#include <mqueue.h>
#include <signal.h>
#include <time.h>

typedef void notification(union sigval value);

/* Each of the program's functions gets an entry of its own, for good. Its argument thus passes
 * untouched, and nothing has to outlive a timer that is deleted while a notification starts. */
#define EACH_SLOT(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

#define DECLARE_ENTRY(slot) static notification enter_##slot;
EACH_SLOT(DECLARE_ENTRY)

#define LIST_ENTRY(slot) enter_##slot,
static notification *const entries[] = {EACH_SLOT(LIST_ENTRY)};
static notification *_Atomic functions[COUNT_OF(entries)];

static notification *begin_notification(size_t slot)
{
    notification *function = functions[slot];
    threads_begin(function, 0, true);
    return function;
}

#define DEFINE_ENTRY(slot)                       \
    static void enter_##slot(union sigval value) \
    {                                            \
        begin_notification(slot)(value);         \
    }
EACH_SLOT(DEFINE_ENTRY)

/* The function itself if the slots have run out, so that it runs unsampled. */
static notification *entry_for(notification *function)
{
    for (size_t slot = 0; slot < COUNT_OF(entries); slot++) {
        notification *held = NULL;
        if (atomic_compare_exchange_strong(&functions[slot], &held, function) || held == function)
            return entries[slot];
    }
    return function;
}

static struct sigevent *redirect(const struct sigevent *event, struct sigevent *room)
{
    preload_start();
    if (!event || event->sigev_notify != SIGEV_THREAD || !preload_recording())
        return (struct sigevent *)event;
    *room = *event;
    room->sigev_notify_function = entry_for(event->sigev_notify_function);
    return room;
}

EXPORTED int timer_create(clockid_t clock, struct sigevent *event, timer_t *out)
{
    struct sigevent room;
    return REAL(timer_create)(clock, redirect(event, &room), out);
}

EXPORTED int mq_notify(mqd_t queue, const struct sigevent *event)
{
    struct sigevent room;
    return REAL(mq_notify)(queue, redirect(event, &room));
}
