#include "collect/pipeline.h"

void pipeline_attach(struct pipeline *pipeline, struct sink *sink)
{
    sink->next = pipeline->sinks;
    pipeline->sinks = sink;
}

void pipeline_detach(struct pipeline *pipeline, struct sink *sink)
{
    struct sink **link = &pipeline->sinks;
    while (*link && *link != sink)
        link = &(*link)->next;
    if (*link)
        *link = sink->next;
}

void pipeline_deliver(struct pipeline *pipeline, const struct sample *sample)
{
    for (struct sink *sink = pipeline->sinks; sink; sink = sink->next)
        sink->take_sample(sink, sample);
}

void pipeline_note(struct pipeline *pipeline, const char *key, const char *subject, uint64_t amount)
{
    if (amount == 0)
        return;
    for (struct sink *sink = pipeline->sinks; sink; sink = sink->next)
        if (sink->take_note)
            sink->take_note(sink, key, subject, amount);
}
