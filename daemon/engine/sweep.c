/* A sweep: lists one cache server, and rewrites or removes each key that a route of the job can have produced. */
#include "engine/listing.h"
#include "engine/rewrite.h"

static bool is_covered(void *context, struct slice key)
{
    struct job *job = ((struct rewrite *)context)->job;
    for (size_t i = 0; i < job->route_count; i++)
        if (pattern_match(job->routes[i].pattern, key, NULL))
            return true;
    for (size_t i = 0; i < job->route_count; i++)
        job->routes[i].unreached += job->routes[i].met_colon && pattern_match_with_colons(job->routes[i].pattern, key);
    return false;
}

static bool sweep_key(void *context, struct slice key)
{
    struct rewrite *rewrite = context;
    for (size_t i = 0; i < rewrite->job->route_count; i++)
        if (pattern_match(rewrite->job->routes[i].pattern, key, NULL) && !rewrite_key(rewrite, i, key, NULL))
            return false;
    return true;
}

bool sweep_work(struct job *job, struct error *error)
{
    struct rewrite rewrite;
    rewrite_init(&rewrite, job, job->config->sweep_rate, error);
    struct listing listing = {job->cache, job->config->state_dir, is_covered, sweep_key, &rewrite};
    return rewrite_finish(&rewrite, listing_run(&listing, error));
}
