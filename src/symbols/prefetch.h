/* A thread that resolves addresses ahead of need, so that a module's cache has them.
 * Context: any thread. */
#pragma once

#include "symbols/module.h"

struct prefetcher;

/* Returns NULL if memory ran out. The thread starts with the first request. */
struct prefetcher *prefetcher_create(void);

/* Drops the requests that are left. NULL is ignored. */
void prefetcher_destroy(struct prefetcher *prefetcher);

/* A request that finds no memory or no thread is dropped, and its work is done on demand. */
void prefetcher_request(struct prefetcher *prefetcher, struct module *module, uint64_t address);
