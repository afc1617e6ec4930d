#include "fleet/desk.h"

#include "base/clock.h"
#include "base/macros.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

struct order {
    uint32_t types;
    uint64_t duration_ns;
    int done_fd;
    bool is_abandoned;

    /* The loop's, until it has signalled `done_fd`. */
    struct tally *window;
    uint64_t due_ns; /* 0 until the loop has seen the order */
    struct excerpt *excerpt;
    int error;
    struct order *next;
};

struct desk {
    const struct window_source *source;
    uint32_t running_types;
    struct loop_watch bell;

    /* The loop's. */
    struct loop_timer timer;
    struct tally *running;
    bool has_begun;

    pthread_mutex_t lock; /* guards all below, and the orders */
    struct order *orders;
    size_t order_count;
    bool has_ended;
};

static void fill(struct desk *desk, struct order *order, uint64_t now_ns)
{
    struct tally *window = order->duration_ns ? order->window : desk->running;
    order->excerpt = window_cut(desk->source, window, now_ns);
    order->error = order->excerpt ? 0 : -ENOMEM;
}

/* Returns whether the order is done with. */
static bool attend(struct desk *desk, struct order *order, uint64_t now_ns)
{
    if (!desk->has_begun) {
        order->error = -ENODATA;
        return true;
    }
    if (!order->due_ns) {
        order->due_ns = now_ns + order->duration_ns;
        if (order->duration_ns)
            order->window = window_open(desk->source, order->types, now_ns);
        if (order->window && order->types >> VALUE_INUSE_BYTES & 1)
            window_subtract_heaps(desk->source, order->window);
    }
    if (now_ns < order->due_ns && !order->is_abandoned && !desk->has_ended)
        return false;
    fill(desk, order, now_ns);
    return true;
}

static void attend_all(struct desk *desk, uint64_t now_ns, bool is_the_end)
{
    uint64_t next_ns = UINT64_MAX;
    pthread_mutex_lock(&desk->lock);
    desk->has_ended = is_the_end;
    for (struct order **link = &desk->orders; *link;) {
        struct order *order = *link;
        if (attend(desk, order, now_ns)) {
            *link = order->next;
            desk->order_count--;
            tally_destroy(order->window);
            eventfd_write(order->done_fd, 1);
        } else {
            next_ns = MIN(next_ns, order->due_ns);
            link = &order->next;
        }
    }
    pthread_mutex_unlock(&desk->lock);
    struct loop *loop = recording_loop(desk->source->recording);
    if (next_ns == UINT64_MAX)
        loop_cancel_timer(loop, &desk->timer);
    else
        loop_set_timer(loop, &desk->timer, next_ns);
}

static void wake(void *context)
{
    struct desk *desk = context;
    eventfd_read(desk->bell.fd, &(eventfd_t){0});
    recording_catch_up(desk->source->recording);
    attend_all(desk, clock_now_ns(), false);
}

int desk_open(const struct window_source *source, uint32_t running_types, struct desk **out)
{
    struct desk *desk = malloc(sizeof *desk);
    if (!desk)
        return -ENOMEM;
    *desk = (struct desk){
        .source = source,
        .running_types = running_types & source->options->types,
        .bell = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), wake, desk},
        .timer = {.fire = wake, .context = desk},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    int error =
        desk->bell.fd < 0 ? -errno : loop_add_watch(recording_loop(source->recording), &desk->bell);
    if (error)
        desk_close(desk);
    else
        *out = desk;
    return error;
}

void desk_begin(struct desk *desk)
{
    desk->has_begun = true;
    if (desk->running_types)
        desk->running = window_open(desk->source, desk->running_types, clock_now_ns());
}

void desk_end(struct desk *desk, uint64_t end_ns)
{
    loop_remove_watch(recording_loop(desk->source->recording), &desk->bell);
    attend_all(desk, end_ns, true);
}

void desk_close(struct desk *desk)
{
    if (!desk)
        return;
    if (desk->bell.fd >= 0)
        close(desk->bell.fd);
    tally_destroy(desk->running);
    free(desk);
}

static int place(struct desk *desk, struct order *order)
{
    pthread_mutex_lock(&desk->lock);
    int error = desk->order_count == DESK_MAX_ORDERS ? -EBUSY : 0;
    if (desk->has_ended)
        error = -ENODATA;
    if (!error) {
        order->next = desk->orders;
        desk->orders = order;
        desk->order_count++;
        eventfd_write(desk->bell.fd, 1);
    }
    pthread_mutex_unlock(&desk->lock);
    return error;
}

static void await(struct desk *desk, struct order *order, int socket_fd)
{
    struct pollfd events[] = {{order->done_fd, POLLIN, 0}, {socket_fd, POLLRDHUP, 0}};
    while (!events[0].revents) {
        if (poll(events, COUNT_OF(events), -1) <= 0 || !events[1].revents)
            continue;
        events[1].fd = -1;
        pthread_mutex_lock(&desk->lock);
        order->is_abandoned = true;
        pthread_mutex_unlock(&desk->lock);
        eventfd_write(desk->bell.fd, 1);
    }
}

int desk_order(struct desk *desk, uint32_t types, uint64_t duration_ns, int socket_fd,
               struct excerpt **out)
{
    struct order order = {
        .types = types, .duration_ns = duration_ns, .done_fd = eventfd(0, EFD_CLOEXEC)};
    if (order.done_fd < 0)
        return -errno;
    int error = place(desk, &order);
    if (!error) {
        await(desk, &order, socket_fd);
        pthread_mutex_lock(&desk->lock); /* the loop holds it until it is done with the order */
        error = order.error;
        *out = order.excerpt;
        pthread_mutex_unlock(&desk->lock);
    }
    close(order.done_fd);
    return error;
}
