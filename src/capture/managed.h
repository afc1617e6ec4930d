/* Asks a runtime for its frames. Signal-safe. */
#pragma once

#include "capture/stack.h"

enum { MANAGED_MISSED = -1, MANAGED_PROMISED = -2 };

/* Runs the thread's hooks, and leaves up to the request's depth of entries in its scratch. Returns
 * how many, or one of the above. */
int managed_walk(const struct stack_request *request);

/* Stores up to `capacity` entries and returns how many. If there are more frames than that, the
 * last entry is a mark. */
uint32_t managed_convert(const struct recording *recording, const struct lark_frame *frames,
                         size_t count, struct managed_entry *entries, uint32_t capacity);
