/* The tool's side of the handover in wire/session.h: it gives the collector the region of every
 * process that knows the token, whatever its user, and of no other. */
#pragma once

#include "collect/collector.h"
#include "record/loop.h"
#include "wire/session.h"

struct listener;

/* Starts listening, and fills in all of `session` but its settings. Returns 0 or a negative errno.
 */
int listener_open(struct loop *loop, struct collector *collector, struct session *session,
                  struct listener **out);

/* Takes every region that has been sent so far. */
void listener_poll(struct listener *listener);

/* Processes that start from now on run unprofiled. NULL is ignored. */
void listener_close(struct listener *listener);
