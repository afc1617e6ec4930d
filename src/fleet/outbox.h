/* A bounded queue of uploads, and the thread that sends them in order, with retries. When it is
 * full, the oldest goes. Nobody who adds to it waits for the server. */
#pragma once

#include "fleet/ingest.h"

enum { OUTBOX_CAPACITY = 64 };

struct outbox;

/* `ingest` is the thread's until outbox_close(). Returns 0 or a negative errno. */
int outbox_open(struct ingest *ingest, const struct recording_options *options,
                struct outbox **out);

/* Takes over the upload's bytes. One that has none could not be made, and counts as dropped. */
void outbox_add(struct outbox *outbox, struct upload upload);

/* Goes on sending for up to 5 seconds, then says what was sent and dropped. NULL is ignored. */
void outbox_close(struct outbox *outbox);
