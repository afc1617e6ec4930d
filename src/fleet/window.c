#include "fleet/window.h"

#include <stdlib.h>

struct excerpt {
    struct pipeline frozen; /* only its stacks */
    struct tally *tally;
    uint64_t end_ns;
};

static struct pipeline *pipeline_of(const struct window_source *source)
{
    return collector_pipeline(recording_collector(source->recording));
}

struct tally *window_open(const struct window_source *source, uint32_t types, uint64_t start_ns)
{
    const struct recording_options *options = source->options;
    struct tally *window =
        tally_create(pipeline_of(source), &(struct tally_options){
                                              .types = types & options->types,
                                              .max_rows = options->max_rows,
                                              .period_ns = options->settings.period_ns,
                                              .start_ns = start_ns,
                                          });
    if (window)
        pipeline_attach(pipeline_of(source), tally_sink(window));
    return window;
}

static void excerpt_destroy(struct excerpt *excerpt)
{
    tally_destroy(excerpt->tally);
    stacks_free(&excerpt->frozen.stacks);
    free(excerpt);
}

struct excerpt *window_cut(const struct window_source *source, const struct tally *window,
                           uint64_t end_ns)
{
    struct excerpt *excerpt = window ? calloc(1, sizeof *excerpt) : NULL;
    if (!excerpt)
        return NULL;
    excerpt->end_ns = end_ns;
    if (stacks_copy(&pipeline_of(source)->stacks, &excerpt->frozen.stacks))
        excerpt->tally = tally_copy(window, &excerpt->frozen);
    if (excerpt->tally)
        return excerpt;
    excerpt_destroy(excerpt);
    return NULL;
}

struct profile *excerpt_into_profile(struct excerpt *excerpt)
{
    if (!excerpt)
        return NULL;
    struct profile *profile = tally_profile(excerpt->tally, excerpt->end_ns, NULL);
    excerpt_destroy(excerpt);
    return profile;
}
