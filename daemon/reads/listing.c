#include "reads/listing.h"

#include "base/spool.h"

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

static bool wants_members(void *context, struct slice key, enum structure structure)
{
    const struct listing *listing = ((struct run *)context)->listing;
    return listing->wants_members && listing->wants_members(listing->context, key, structure);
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
    spool_init(&run.keys, listing->spool_directory);
    bool listed = browse_list(listing->server, &(struct lister){collect, wants_members, &run}, error);
    if (run.spool_failed)
        *error = run.spool_error;
    bool done = listed && spool_read(&run.keys, replay, &run, error) && !run.stopped;
    spool_free(&run.keys);
    return done;
}
