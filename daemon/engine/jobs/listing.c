#include "engine/jobs/listing.h"

#include "base/spool.h"
#include "cache/memcached.h"

struct run {
    const struct listing *listing;
    struct spool keys; /* as effects */
    struct error spool_error;
    bool spool_failed, stopped;
};

static bool collect(void *context, struct slice key)
{
    struct run *run = context;
    if (run->listing->select(run->listing->context, key))
        effect_append(&run->keys.memory, &(struct effect){.key = key});
    run->spool_failed = !spool_spill(&run->keys, &run->spool_error);
    return !run->spool_failed;
}

static bool replay(void *context, struct slice records)
{
    struct run *run = context;
    for (struct effect effect; !run->stopped && effect_next(&records, &effect);)
        run->stopped = !run->listing->visit(run->listing->context, effect.key);
    return !run->stopped;
}

bool listing_run(const struct listing *listing, struct error *error)
{
    struct run run = {.listing = listing};
    struct link link;
    spool_init(&run.keys, listing->spool_directory);
    bool listed = link_open(&link, listing->cache, error) && memcached_list(&link, collect, &run, error);
    link_close(&link);
    if (run.spool_failed)
        *error = run.spool_error;
    bool done = listed && spool_read(&run.keys, replay, &run, error) && !run.stopped;
    spool_free(&run.keys);
    return done;
}
