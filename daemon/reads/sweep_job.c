/* READ_SWEEP: lists a cache server once for several routes, and rewrites or deletes their keys. */
#include "core/shortened.h"
#include "reads/colons.h"
#include "reads/derive.h"
#include "reads/listing.h"
#include "reads/rewrite.h"

static bool covers(const struct task_route *route, struct slice key)
{
    return pattern_covers(route->pattern, key) || shortened_matches(route->server.setup->config, route->pattern, key);
}

/* Whether the key would be the route's if it came from a row with ':' in a text field. */
static bool may_be_colon_key(const struct task_route *route, struct slice key)
{
    return route->pattern->stops_at_colons && !pattern_match(route->pattern, key, NULL) &&
           pattern_match_with_colons(route->pattern, key);
}

static bool select_key(void *context, struct slice key)
{
    const struct job *job = ((struct rewrite *)context)->job;
    for (size_t i = 0; i < job->task->route_count; i++)
        if (covers(&job->task->routes[i], key) || may_be_colon_key(&job->task->routes[i], key))
            return true;
    return false;
}

static bool is_known(const struct task_route *route, struct slice key)
{
    return covers(route, key) || colon_keys_have(&route->colons.known, key);
}

/* Searches the tables for a key that no route knows, and counts the key as unreached if no row has it. */
static void account_for(struct job *job, struct slice key)
{
    for (size_t i = 0; i < job->task->route_count; i++)
        if (is_known(&job->task->routes[i], key))
            return;
    for (struct task_route *route = job->task->routes; route < job->task->routes + job->task->route_count; route++) {
        if (!may_be_colon_key(route, key))
            continue;
        colons_search(job, route);
        route->unreached += !is_known(route, key);
    }
}

/* Retired routes come last, and leave a key alone if a current route covers it. */
static bool sweep_key(void *context, struct slice key)
{
    struct rewrite *rewrite = context;
    bool taken = false;
    account_for(rewrite->job, key);
    for (size_t i = 0; i < rewrite->job->task->route_count; i++) {
        const struct task_route *route = &rewrite->job->task->routes[i];
        if ((taken && !route->rule) || !is_known(route, key))
            continue;
        if (!rewrite_key(rewrite, i, key, NULL))
            return false;
        taken = true;
    }
    return true;
}

static bool wants_members(void *context, struct slice key, enum structure structure)
{
    const struct job *job = ((struct rewrite *)context)->job;
    for (size_t i = 0; i < job->task->route_count; i++)
        if (pattern_lies_in(job->task->routes[i].pattern, key, structure))
            return true;
    return false;
}

bool sweep_job(struct job *job, struct error *error)
{
    struct rewrite rewrite;
    if (!browse_can_list(job->task->routes[0].server, &job->task->listed, error))
        return false;
    if (!job->task->listed)
        return derive_sweep(job, error);
    rewrite_init(&rewrite, job, error);
    struct listing listing = {
        job->task->routes[0].server, job->config->state_dir, select_key, sweep_key, wants_members, &rewrite};
    if (!rewrite_finish(&rewrite, listing_run(&listing, error)))
        return false;
    for (size_t i = 0; i < job->task->route_count; i++)
        if (job->task->routes[i].colons.is_needed)
            colons_search(job, &job->task->routes[i]);
    return true;
}
