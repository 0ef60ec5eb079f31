#include "engine/jobs/sweep.h"

#include <inttypes.h>

#include "base/log.h"
#include "core/shortened.h"
#include "engine/causes.h"
#include "reads/colons.h"
#include "reads/derive.h"
#include "reads/listing.h"
#include "reads/rewrite.h"

static bool covers(const struct job_route *route, struct slice key)
{
    return pattern_covers(route->pattern, key) || shortened_matches(route->spot.setup->config, route->pattern, key);
}

/* Whether the key would be the route's if it came from a row with ':' in a text field. */
static bool may_be_colon_key(const struct job_route *route, struct slice key)
{
    return route->pattern->stops_at_colons && !pattern_match(route->pattern, key, NULL) &&
           pattern_match_with_colons(route->pattern, key);
}

static bool select_key(void *context, struct slice key)
{
    const struct job *job = ((struct rewrite *)context)->job;
    for (size_t i = 0; i < job->route_count; i++)
        if (covers(&job->routes[i], key) || may_be_colon_key(&job->routes[i], key))
            return true;
    return false;
}

static bool is_known(const struct job_route *route, struct slice key)
{
    return covers(route, key) || colon_keys_have(&route->colons.known, key);
}

/* Asks the tables about a key that no route knows, and counts it if it is no row's either. */
static void account_for(struct job *job, struct slice key)
{
    for (size_t i = 0; i < job->route_count; i++)
        if (is_known(&job->routes[i], key))
            return;
    for (struct job_route *route = job->routes; route < job->routes + job->route_count; route++) {
        if (!may_be_colon_key(route, key))
            continue;
        colons_search(job, route);
        route->unreached += !is_known(route, key);
    }
}

/* Retired routes come last, and leave alone what a current one has taken. */
static bool sweep_key(void *context, struct slice key)
{
    struct rewrite *rewrite = context;
    bool taken = false;
    account_for(rewrite->job, key);
    for (size_t i = 0; i < rewrite->job->route_count; i++) {
        const struct job_route *route = &rewrite->job->routes[i];
        if ((taken && route->retired) || !is_known(route, key))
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
    for (size_t i = 0; i < job->route_count; i++)
        if (pattern_lies_in(job->routes[i].pattern, key, structure))
            return true;
    return false;
}

static bool work(struct job *job, struct error *error)
{
    struct rewrite rewrite;
    if (!browse_can_list(job->routes[0].spot, &job->listed, error))
        return false;
    if (!job->listed)
        return derive_sweep(job, error);
    job->evicts_strays = true;
    rewrite_init(&rewrite, job, job->config->sweep_rate, error);
    struct listing listing = {job->routes[0].spot, job->config->state_dir, select_key,
                              sweep_key,           wants_members,          &rewrite};
    if (!rewrite_finish(&rewrite, listing_run(&listing, error)))
        return false;
    for (size_t i = 0; i < job->route_count; i++)
        if (job->routes[i].colons.is_owed)
            colons_search(job, &job->routes[i]);
    return true;
}

/* A rule that stores the very same keys came later, and its own resync rewrites them, which keeps them warm. */
static bool has_successor(const struct routes *routes, const struct route *retired)
{
    for (const struct route *route = routes->at; route < routes->at + routes->count; route++)
        if (route->rule && rule_stores(route->rule) && route->target == retired->target && route->pattern &&
            !route->is_held && !route->pattern->owns && pattern_equal(route->pattern, retired->pattern))
            return true;
    return false;
}

/* A prefill meets every row anyway, and the first server of a pool searches for the others too. */
static bool owes_colon_search(const struct routes *routes, const struct route *route)
{
    return route->colon_keys.is_incomplete ||
           (!route->knows_old_rows && !route_is_prefilled(route) && routes->targets[route->target].spot.server == 0);
}

static void add_due(struct sweeper *sweeper, const struct crew *crew, uint32_t target, bool retired)
{
    uint64_t clean = crew->routes->targets[target].clean;
    for (uint32_t i = 0; i < crew->routes->count; i++) {
        struct route *route = &crew->routes->at[i];
        struct sweep_debt *debt = &route->sweep;
        if (route->target != target || !route->rule != retired || !debt->first || debt->first > clean ||
            !route->pattern || route->is_held)
            continue;
        debt->first = debt->last = debt->last > clean ? debt->last : 0;
        if (retired && route->colon_keys.count == 0 && has_successor(crew->routes, route))
            continue;
        debt->running = true;
        debt->causes_logged = 0;
        debt->deleted = debt->rewritten = 0;
        sweeper->job = sweeper->job ? sweeper->job : crew_new_job(crew, work);
        crew_add_route(crew, sweeper->job, i);
        sweeper->job->routes[sweeper->job->route_count - 1].colons = (struct colon_search){
            colon_keys_copy(&route->colon_keys), .is_owed = owes_colon_search(crew->routes, route)};
    }
}

static void start(struct sweeper *sweeper, const struct crew *crew, uint32_t target)
{
    add_due(sweeper, crew, target, false);
    add_due(sweeper, crew, target, true);
    if (sweeper->job)
        job_start(sweeper->job);
}

static void cancel_sweep(struct sweeper *sweeper, const struct crew *crew)
{
    for (size_t i = 0; sweeper->job && i < sweeper->job->route_count; i++) {
        struct sweep_debt *debt = &crew->routes->at[sweeper->job->routes[i].index].sweep;
        debt->running = false;
        debt->first = 1; /* its cause was clean */
        debt->last = debt->last ? debt->last : 1;
    }
    job_free(sweeper->job);
    sweeper->job = NULL;
}

void sweeper_cancel(struct sweeper *sweeper, const struct crew *crew)
{
    claimer_cancel(&sweeper->claimer);
    cancel_sweep(sweeper, crew);
}

static void log_result(const struct routes *routes, uint32_t index, bool listed)
{
    const struct route *route = &routes->at[index];
    struct buf text = {0};
    buf_printf(&text, "swept %s%s: deleted %" PRIu64 " keys and rewrote %" PRIu64, routes_name(routes, index).text,
               listed ? "" : " by its rows, as the cache cannot be listed", route->sweep.deleted,
               route->sweep.rewritten);
    if (routes_needs_flush(routes, route))
        log_error("%s; that could not reach the keys of rows that are gone", buf_text(&text));
    else
        log_info("%s", buf_text(&text));
    buf_free(&text);
}

/* Gives each colon key that a search has found to the rule's routes on which the application may look for it. */
static void share_colon_keys(struct routes *routes, const struct rule *rule, const struct colon_search *search)
{
    for (uint32_t i = routes->spans[rule->index].first; i < routes->spans[rule->index].end; i++) {
        struct cache_spot spot = routes->targets[routes->at[i].target].spot;
        for (struct slice rest = buf_slice(&search->found), key; tuple_next(&rest, &key);)
            if (cache_key_fits(spot.setup->config, key) && cache_home(spot, key) == spot.server)
                routes_note_colon(routes, i, key);
        routes->at[i].colon_keys.is_incomplete |= !search->is_complete && search->found.size > 0;
    }
}

/* The keys that a sweep has left can be the rule's only if the rule has colon keys that stoker does not remember. */
static void note_colons(struct routes *routes, const struct job_route *swept)
{
    struct route *route = &routes->at[swept->index];
    const struct colon_search *search = &swept->colons;
    if (search->is_complete && !swept->unreached && route->colon_keys.count < MAX_COLON_KEYS)
        route->colon_keys.is_incomplete = false;
    if (route->rule)
        share_colon_keys(routes, route->rule, search);
    route->knows_old_rows = true;
    route->unreached = route->colon_keys.is_incomplete ? swept->unreached : 0;
    if (swept->unreached && !route->left_colons)
        log_warn("%s: the resync left %" PRIu64 " keys that start the same way but have more colons; if they are this "
                 "rule's, set colons = true",
                 routes_name(routes, swept->index).text, swept->unreached);
    route->left_colons = route->left_colons || swept->unreached;
}

static void finish(struct sweeper *sweeper, const struct crew *crew)
{
    for (size_t i = 0; i < sweeper->job->route_count; i++) {
        const struct job_route *swept = &sweeper->job->routes[i];
        struct route *route = &crew->routes->at[swept->index];
        route->sweep.running = false;
        route->sweep.paid++;
        note_colons(crew->routes, swept);
        route->has_gap = (swept->underived && strcmp(route->sweep.cause, CAUSE_NEW_LIFE) != 0) ||
                         (route->has_gap && (!sweeper->job->listed || route_owes_sweep(route)));
        dispatch_announce(crew->dispatch, swept->index);
        crew_note_paid(crew, swept->index);
        route_owe_prefill(route);
        log_result(crew->routes, swept->index, sweeper->job->listed);
    }
    job_free(sweeper->job);
    *sweeper = (struct sweeper){.claimer = sweeper->claimer};
}

static void fail(struct sweeper *sweeper, const struct crew *crew, int64_t now_ms)
{
    sweeper->problem = sweeper->job->error;
    error_prefix(&sweeper->problem, "cannot sweep %s", cache_spot_address(sweeper->job->routes[0].spot)->text);
    if (log_due(&sweeper->log_ms))
        log_error("%s; trying again", sweeper->problem.text);
    sweeper->retry_at_ms = now_ms + JOB_RETRY_MS;
    cancel_sweep(sweeper, crew);
}

/* Another rule's template can produce some of the same keys. If that rule prefills, they must come back. */
static void refill_neighbours(const struct crew *crew, const struct job *job, const struct batch *batch)
{
    uint32_t target = crew->routes->at[job->routes[0].index].target;
    for (struct route *route = crew->routes->at; route < crew->routes->at + crew->routes->count; route++) {
        bool near = false;
        if (route->target != target || !route_is_prefilled(route) || route->sweep.running || !route->pattern)
            continue;
        for (size_t i = 0; i < job->route_count; i++)
            near = near || template_may_meet(&job->routes[i].pattern->template, &route->pattern->template);
        struct effect effect;
        for (struct slice rest = buf_slice(&batch->effects); near && effect_next(&rest, &effect);)
            if (pattern_covers(route->pattern, effect.key))
                route_owe_prefill(route);
    }
}

/* The delete of a bump rule's key is sent as a new version. */
static void count_keys(const struct crew *crew, const struct batch *batch)
{
    bool is_late = crew_is_late(crew, batch);
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->effects); effect_next(&rest, &effect);) {
        struct route *route = &crew->routes->at[effect.origin];
        bool stores = !is_late && (effect.op == EFFECT_SET || effect.op == EFFECT_REPLACE);
        ++*(stores || (route->rule && route->rule->config->bumps) ? &route->sweep.rewritten : &route->sweep.deleted);
    }
}

void sweeper_tend(struct sweeper *sweeper, const struct crew *crew, uint32_t target, int64_t now_ms)
{
    claimer_tick(&sweeper->claimer, crew, target, now_ms);
    if (!sweeper->job) {
        if (crew->may_start && crew->routes->targets[target].cache->up && now_ms >= sweeper->retry_at_ms)
            start(sweeper, crew, target);
        return;
    }
    struct batch batch;
    for (int i = 0; i < JOB_QUEUE_LENGTH && crew_take_batch(crew, sweeper->job, &batch); i++) {
        crew_deliver(crew, sweeper->job, &batch);
        count_keys(crew, &batch);
        refill_neighbours(crew, sweeper->job, &batch);
        batch_free(&batch);
    }
    if (!job_finished(sweeper->job))
        return;
    if (sweeper->job->succeeded)
        finish(sweeper, crew);
    else
        fail(sweeper, crew, now_ms);
}
