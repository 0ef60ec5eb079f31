#include "engine/state/snapshot.h"

#include "base/alloc.h"
#include "base/log.h"
#include "catalog/merges.h"
#include "engine/causes.h"

static uint64_t flags_of(const struct dispatch *dispatch, const struct route *route)
{
    if (route_is_outbox(route))
        return route->has_gap ? SAVED_GAP : 0;
    bool owes_prefill =
        route->prefill.owed || (route_is_prefilled(route) && rounds_are_failing(&dispatch->rounds, route->rule->index));
    return (!route->rule || rule_writes(route->rule) ? SAVED_STORES : 0) | (route->has_gap ? SAVED_GAP : 0) |
           (route->colon_keys.is_incomplete ? SAVED_MET_COLON : 0) |
           (route_owes_sweep(route) || route->unreached ? SAVED_SWEEP_OWED : 0) |
           (owes_prefill ? SAVED_PREFILL_OWED : 0) | (route->prefill.begun ? SAVED_PREFILL_BEGUN : 0);
}

static void save_routes(const struct dispatch *dispatch, struct checkpoint *checkpoint)
{
    const struct routes *routes = dispatch->routes;
    for (size_t i = 0; i < routes->target_count; i++)
        *APPEND(checkpoint->targets, checkpoint->target_count) =
            (struct saved_target){routes->targets[i].id, routes->targets[i].identity};
    for (size_t i = 0; i < routes->count; i++) {
        struct route *route = &routes->at[i];
        if (route->is_held)
            continue; /* so that its rule is new to the next start too */
        if (route_is_outbox(route) || (route->pattern && (route->rule || route->has_gap || route_owes_sweep(route))))
            *APPEND(checkpoint->routes, checkpoint->route_count) = (struct saved_route){
                .target = routes->targets[route->target].id,
                .fingerprint = routes_fingerprint(routes, route),
                .template = route->pattern ? route->pattern->text : "",
                .shapes = route->pattern ? route->pattern->shapes : "",
                .owns = route->pattern && route->pattern->owns ? route->pattern->owns_text : "",
                .flags = flags_of(dispatch, route),
                .cursor = buf_text(&route->prefill.cursor),
                .colon_keys = route->colon_keys.count ? buf_text(&route->colon_keys.text) : NULL,
            };
    }
}

/* A start gives a family a rule for each saved table. So a dropped one is left out, once its keys have been swept. */
static bool is_history(const struct routes *routes, const struct catalog *catalog, const struct watched *watched)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct rule *rule = catalog_rule_at(catalog, watched, i);
        if (!rule->family || rule->index >= routes->rule_count)
            return false;
        for (uint32_t route = routes->spans[rule->index].first; route < routes->spans[rule->index].end; route++)
            if (route_owes_sweep(&routes->at[route]))
                return false;
    }
    return watched->bindings.count > 0 && watched_is_absent(watched);
}

void snapshot_format(const struct dispatch *dispatch, const struct catalog *catalog, const struct server *server,
                     const struct position *position, struct buf *out)
{
    struct checkpoint checkpoint = {server->identity, .started = (uint64_t)server->started, .durable = server->durable};
    position_copy(&checkpoint.position, position);
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct watched *watched = catalog->tables[i];
        bool holds = !watched->stale && !watched->changed && !watched->trouble &&
                     !coordinate_before(position->at, watched->proven_from) &&
                     !merges_are_open(catalog, watched, position->at);
        if (!holds || !is_history(dispatch->routes, catalog, watched))
            *APPEND(checkpoint.tables, checkpoint.table_count) =
                (struct saved_table){watched->database, watched->name, holds ? watched->fingerprint : 0};
    }
    save_routes(dispatch, &checkpoint);
    checkpoint_format(&checkpoint, out);
    checkpoint_free(&checkpoint);
}

/* The number of targets if there is no such target. */
static uint32_t find_target(const struct routes *routes, const char *id)
{
    uint32_t index = 0;
    while (index < routes->target_count && strcmp(routes->targets[index].id, id) != 0)
        index++;
    return index;
}

struct pattern *snapshot_pattern(const struct saved_route *saved)
{
    struct pattern *pattern = pattern_new(saved->template, saved->shapes);
    if (pattern && saved->owns[0])
        pattern_restrict(pattern, saved->owns, &(struct error){0});
    return pattern;
}

static void restore_colon_keys(struct route *route, const struct saved_route *saved)
{
    route->colon_keys.is_incomplete = saved->flags & SAVED_MET_COLON;
    if (saved->colon_keys)
        colon_keys_load(&route->colon_keys, saved->colon_keys);
}

static void restore_route(struct routes *routes, uint32_t index, const struct saved_route *saved)
{
    struct route *route = &routes->at[index];
    route->known = true;
    route->has_gap = saved->flags & SAVED_GAP;
    if (route_is_outbox(route))
        return;
    route->pattern = snapshot_pattern(saved);
    restore_colon_keys(route, saved);
    route->knows_old_rows = !(saved->flags & SAVED_SWEEP_OWED);
    route->prefill.owed = saved->flags & SAVED_PREFILL_OWED;
    route->prefill.begun = saved->flags & SAVED_PREFILL_BEGUN;
    route->prefill.urgent = route->prefill.owed || route->prefill.begun;
    buf_add_text(&route->prefill.cursor, saved->cursor);
    if (saved->flags & SAVED_SWEEP_OWED)
        routes_owe(routes, index, CAUSE_STILL_OWED);
}

static void restore_saved(struct routes *routes, const struct saved_route *saved)
{
    uint32_t target = find_target(routes, saved->target);
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->at[i];
        if (route->rule && !route->known && route->target == target &&
            routes_fingerprint(routes, route) == saved->fingerprint) {
            restore_route(routes, i, saved);
            return;
        }
    }
    struct pattern *pattern = saved->flags & SAVED_STORES ? snapshot_pattern(saved) : NULL;
    if (pattern && target < routes->target_count) {
        routes_retire(routes, target, pattern, "their rule was changed or removed");
        restore_colon_keys(&routes->at[routes->count - 1], saved);
        routes->at[routes->count - 1].colon_keys.is_incomplete = false; /* the rule that follows reports its own */
    } else if (pattern) {
        log_warn("the keys %s in cache %s are no longer kept, as the config has dropped that cache: flush it before an "
                 "application reads it again",
                 saved->template, saved->target);
        pattern_free(pattern);
    }
}

void snapshot_restore_routes(struct routes *routes, const struct checkpoint *saved, const char *new_cause)
{
    for (size_t i = 0; i < saved->target_count; i++) {
        uint32_t target = find_target(routes, saved->targets[i].id);
        if (target < routes->target_count)
            routes->targets[target].identity = saved->targets[i].identity;
    }
    for (size_t i = 0; i < saved->route_count; i++)
        restore_saved(routes, &saved->routes[i]);
    for (uint32_t i = 0; i < routes->count; i++)
        if (routes->at[i].rule && !routes->at[i].known && !route_is_outbox(&routes->at[i]))
            routes_owe(routes, i, new_cause);
}

void snapshot_restore_tables(struct catalog *catalog, const struct checkpoint *saved)
{
    for (size_t i = 0; i < saved->table_count; i++) {
        const struct saved_table *table = &saved->tables[i];
        struct watched *watched = catalog_find(catalog, slice_of(table->database), slice_of(table->name));
        if (watched && !watched->cause[0] && watched->fingerprint == table->fingerprint)
            watched->changed = false;
    }
}
