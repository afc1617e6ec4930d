#include "symbols/prefetch.h"

#include "support/array.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

struct request {
    struct module *module;
    uint64_t address;
};

struct prefetcher {
    pthread_mutex_t lock; /* guards all below, and is never held during the work */
    pthread_cond_t wake;
    ARRAY(struct request) requests;
    pthread_t thread;
    bool has_thread;
    bool stopping;
};

static bool take_request(struct prefetcher *prefetcher, struct request *out)
{
    pthread_mutex_lock(&prefetcher->lock);
    while (!prefetcher->stopping && prefetcher->requests.count == 0)
        pthread_cond_wait(&prefetcher->wake, &prefetcher->lock);
    bool has_work = !prefetcher->stopping;
    /* Newest first: when the collector comes to want names, it starts from the oldest. */
    if (has_work)
        *out = prefetcher->requests.items[--prefetcher->requests.count];
    pthread_mutex_unlock(&prefetcher->lock);
    return has_work;
}

static void *work(void *prefetcher)
{
    pthread_setname_np(pthread_self(), "lark-symbols");
    const struct source_frame *frames;
    for (struct request request; take_request(prefetcher, &request);)
        module_resolve(request.module, request.address, &frames);
    return NULL;
}

static bool start_thread(struct prefetcher *prefetcher)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool started = pthread_create(&prefetcher->thread, NULL, work, prefetcher) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

struct prefetcher *prefetcher_create(void)
{
    struct prefetcher *prefetcher = malloc(sizeof *prefetcher);
    if (prefetcher)
        *prefetcher = (struct prefetcher){.lock = PTHREAD_MUTEX_INITIALIZER,
                                          .wake = PTHREAD_COND_INITIALIZER};
    return prefetcher;
}

void prefetcher_destroy(struct prefetcher *prefetcher)
{
    if (!prefetcher)
        return;
    pthread_mutex_lock(&prefetcher->lock);
    prefetcher->stopping = true;
    pthread_mutex_unlock(&prefetcher->lock);
    pthread_cond_signal(&prefetcher->wake);
    if (prefetcher->has_thread)
        pthread_join(prefetcher->thread, NULL);
    free(prefetcher->requests.items);
    free(prefetcher);
}

void prefetcher_request(struct prefetcher *prefetcher, struct module *module, uint64_t address)
{
    pthread_mutex_lock(&prefetcher->lock);
    if (!prefetcher->has_thread)
        prefetcher->has_thread = start_thread(prefetcher);
    if (prefetcher->has_thread)
        (void)ARRAY_PUSH(&prefetcher->requests, (struct request){module, address});
    pthread_mutex_unlock(&prefetcher->lock);
    pthread_cond_signal(&prefetcher->wake);
}
