#include "core/restored.h"

#include "base/alloc.h"
#include "base/log.h"
#include "core/prefills.h"
#include "core/queries.h"
#include "core/resyncs.h"
#include "core/routes.h"
#include "core/writes.h"
#include "store/store.h"

void kept_routes_free(struct kept_routes *routes)
{
    for (size_t i = 0; i < routes->count; i++) {
        free(routes->at[i].target);
        free(routes->at[i].rule);
    }
    free(routes->at);
    *routes = (struct kept_routes){0};
}

bool kept_route_is_first_of_store(const struct kept_routes *routes, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (routes->at[i].store == routes->at[index].store)
            return false;
    return routes->at[index].store != NULL;
}

static unsigned owner_of(const struct route *route)
{
    return store_owner_for(route->id.index);
}

static bool is_kept(const struct route *route)
{
    return route->target->cache->config->warm_restart && route_stores_rows(route) && route->state != ROUTE_HELD &&
           owner_of(route) != STORE_NO_OWNER;
}

bool core_keeps_keys(const struct core *core)
{
    FOR_EACH_ROUTE (route, core)
        if (is_kept(route))
            return true;
    return false;
}

static bool awaits_sweep(const struct route *route)
{
    return route_needs_resync(route) || !writes_done(route, route->resync.done_ticket);
}

/* A stop may end before the checkpoint has all that is pending, so that is noted here too. */
static struct kept_route describe(const struct core *core, const struct route *route)
{
    const struct cache *cache = route->target->cache;
    const struct prefill *prefill = &route->prefill;
    return (struct kept_route){
        .target = xstrdup(route->target->name),
        .rule = xstrdup(route->rule->config->name),
        .fingerprint = route_fingerprint(route),
        .incarnation = cache->identity.signs[SIGN_INCARNATION],
        .key_count = store_owned_count(cache->store, owner_of(route)),
        .refresh_at_ms = prefill->refresh_at_ms ? (uint64_t)(core->unix_ms + prefill->refresh_at_ms - core->now_ms) : 0,
        .needs_resync = awaits_sweep(route),
        .needs_prefill = prefill->is_pending || prefill->was_dropped,
        .store = cache->store,
        .owner = owner_of(route),
    };
}

struct kept_routes core_list_kept(const struct core *core)
{
    struct kept_routes routes = {0};
    FOR_EACH_ROUTE (route, core)
        if (is_kept(route))
            *APPEND(routes.at, routes.count) = describe(core, route);
    return routes;
}

const char *core_place_kept(struct core *core, struct kept_route *kept)
{
    const struct target *target = routes_find_target(core, kept->target);
    if (!target || !target->cache->config->warm_restart)
        return "its cache has changed";
    if (target->identity.signs[SIGN_INCARNATION] != kept->incarnation)
        return "the checkpoint is from another run, as after a standby has taken over";
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target || !is_kept(route) || route_fingerprint(route) != kept->fingerprint)
            continue;
        kept->store = target->cache->store;
        kept->owner = owner_of(route);
        store_set_owner_state(kept->store, kept->owner, OWNER_HIDDEN);
        return NULL;
    }
    return "the rule has changed or is gone, or its cache has another client";
}

static void prefill_again(struct route *route)
{
    prefill_reset(route);
    route->prefill.was_dropped = route_is_prefilled(route);
}

static void resume(struct core *core, struct route *route, const struct kept_route *kept)
{
    int64_t refresh_in_ms = (int64_t)(kept->refresh_at_ms - (uint64_t)core->unix_ms);
    route->is_hidden = true;
    core->restored.has_hidden = true;
    if (kept->needs_resync && !route_needs_resync(route))
        resync_request_for(core, route, RESYNC_STILL_PENDING);
    if (kept->refresh_at_ms)
        route->prefill.refresh_at_ms = core->now_ms + (refresh_in_ms > 0 ? refresh_in_ms : 0);
    bool is_whole = store_owned_count(kept->store, kept->owner) == kept->key_count;
    if (!is_whole && route_is_prefilled(route))
        log_info("%s has come back without some of its keys, so it is prefilled again", route_label(route).text);
    if (!is_whole || kept->needs_prefill)
        prefill_again(route);
}

/* The store has none of this route's keys, so none is stale. */
static void start_cold(struct core *core, struct route *route)
{
    route->has_gap = false;
    if (route_stores_rows(route) && !route_needs_resync(route)) {
        prefill_reset(route);
        resync_request(core, route, &(struct resync_cause){.reason = RESYNC_CACHE_REPLACED}, NOT_STALE);
    }
}

/* A store that takes its former identity does not count as replaced. */
void core_resume_kept(struct core *core, const struct kept_routes *routes)
{
    for (const struct kept_route *kept = routes->at; kept && kept < routes->at + routes->count; kept++) {
        if (!kept->store)
            continue;
        struct route *route = core->routes[kept->owner - store_owner_for(0)];
        struct identity *identity = &route->target->cache->identity;
        identity->digest = identity->signs[SIGN_INCARNATION] = kept->incarnation;
        resume(core, route, kept);
    }
    FOR_EACH_ROUTE (route, core) {
        const struct target *target = route->target;
        if (target->cache->store && target->cache->identity.digest == target->identity.digest && !route->is_hidden)
            start_cold(core, route);
    }
}

/* The keys go at the next remove_discarded(). */
static void discard(struct route *route, const char *why)
{
    log_info("cold start of %s, after %s", route_label(route).text, why);
    store_set_owner_state(route->target->cache->store, owner_of(route), OWNER_DISCARDED);
    route->is_hidden = false;
    prefill_again(route);
}

static void remove_discarded(const struct core *core)
{
    for (size_t i = 0; i < core->target_count; i++)
        if (core->targets[i].cache->store)
            store_tidy_owners(core->targets[i].cache->store);
}

void core_discard_hidden(struct core *core, const char *why)
{
    if (!core->restored.has_hidden)
        return;
    FOR_EACH_ROUTE (route, core)
        if (route->is_hidden)
            discard(route, why);
    remove_discarded(core);
    core->restored.has_hidden = false;
}

/* Whether the stage is over for the embedded stores. Unlike `progress.applied`, it waits for no other cache. */
static bool is_stage_over(const struct core *core)
{
    const struct timeline *timeline = &core->timeline;
    switch (core->restored.stage) {
    case RESTORE_STREAMING:
        return core->source == SOURCE_STREAMING && !timeline->is_open &&
               !offset_before(timeline->position.at, timeline->backlog_end);
    case RESTORE_QUERYING:
        return queries_passed(core, core->restored.ticket, true);
    case RESTORE_WRITING:
        FOR_EACH_ROUTE (route, core)
            if (route->target->cache->store && !writes_done(route, core->restored.ticket))
                return false;
        return true;
    default:
        return false;
    }
}

/* If a column of the key has changed its type, a retired route sweeps the keys of the old shape. */
static bool awaits_sweep_of_old_shape(const struct core *core, const struct route *route)
{
    FOR_EACH_ROUTE (other, core)
        if (!other->rule && other->target == route->target && awaits_sweep(other) && other->pattern && route->pattern &&
            strcmp(other->pattern->text, route->pattern->text) == 0)
            return true;
    return false;
}

static void show(struct route *route)
{
    log_info("%s has caught up, and its restored keys are served", route_label(route).text);
    store_set_owner_state(route->target->cache->store, owner_of(route), OWNER_SHOWN);
    route->is_hidden = false;
}

void restored_tick(struct core *core)
{
    struct restored *restored = &core->restored;
    bool has_discarded = false;
    if (!restored->has_hidden)
        return;
    for (; is_stage_over(core); restored->stage++)
        restored->ticket = core_next_ticket(core);
    if (restored->stage != RESTORE_SWEEPING)
        return;
    restored->has_hidden = false;
    FOR_EACH_ROUTE (route, core) {
        if (!route->is_hidden)
            continue;
        if (route->rule && (awaits_sweep(route) || awaits_sweep_of_old_shape(core, route))) {
            restored->has_hidden = true;
        } else if (route->rule && !route->has_gap && !route->unreached) {
            show(route);
        } else {
            discard(route, route->rule ? "a resync that could not reach every key" : "a change of their rule");
            has_discarded = true;
        }
    }
    if (has_discarded)
        remove_discarded(core);
}
