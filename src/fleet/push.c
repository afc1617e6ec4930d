#include "fleet/push.h"

#include "fleet/ingest_name.h"
#include "fleet/outbox.h"

#include <stdlib.h>

struct push {
    const struct recording_options *recording;
    struct series series;
    struct ingest *ingest;
    struct outbox *outbox;
};

struct push *push_create(const struct push_options *options,
                         const struct recording_options *recording)
{
    struct push *push = calloc(1, sizeof *push);
    if (!push) {
        recording->complain("out of memory");
        return NULL;
    }
    push->recording = recording;
    char *name = ingest_name_make(options, recording->command[0], recording->complain,
                                  &push->series.static_keys);
    push->ingest = name ? ingest_create(options, name, recording->complain) : NULL;
    free(name);
    if (push->ingest)
        return push;
    push_destroy(push);
    return NULL;
}

int push_open(struct push *push)
{
    return outbox_open(push->ingest, push->recording, &push->outbox);
}

void push_interval(void *context, struct profile *profile)
{
    struct push *push = context;
    for (enum parcel_kind kind = 0; kind < PARCEL_KIND_COUNT; kind++) {
        if (!(push->recording->types & parcel_types(kind)))
            continue;
        struct upload upload = {0};
        if (profile && parcel_pack(profile, kind, push->recording, &push->series, &upload.parcel)) {
            upload.from_unix_ns = (uint64_t)profile->start_unix_ns;
            upload.until_unix_ns = upload.from_unix_ns + (uint64_t)profile->duration_ns;
        }
        outbox_add(push->outbox, upload);
    }
}

void push_destroy(struct push *push)
{
    if (!push)
        return;
    outbox_close(push->outbox);
    ingest_destroy(push->ingest);
    series_free(&push->series);
    free(push);
}
