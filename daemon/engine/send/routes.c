#include "engine/send/routes.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/log.h"
#include "core/shortened.h"
#include "engine/causes.h"

enum { MOST_CAUSES_LOGGED = 8 };

char *routes_target_id(struct cache_spot spot)
{
    const struct cache_config *config = spot.setup->config;
    struct buf id = {0};
    buf_printf(&id, "%s@%s", config->name, cache_spot_address(spot)->text);
    if (config->prefix.size > 0 || config->db)
        buf_printf(&id, "/%lld/%.*s", (long long)config->db, SLICE_ARGS(config->prefix));
    return (char *)buf_text(&id);
}

static uint64_t route_id(const char *target_id, const struct rule *rule)
{
    return XXH3_64bits_withSeed(target_id, strlen(target_id), rule->fingerprint);
}

void route_ids_add(struct route_ids *ids, struct cache_spot spot, const struct rule *rule)
{
    char *target_id = routes_target_id(spot);
    *APPEND(ids->at, ids->count) = route_id(target_id, rule);
    free(target_id);
}

static bool must_hold(const struct routes *routes, uint32_t target, const struct rule *rule)
{
    uint64_t id = route_id(routes->targets[target].id, rule);
    for (size_t i = 0; i < routes->to_hold.count; i++)
        if (routes->to_hold.at[i] == id)
            return true;
    return false;
}

void routes_hold(struct routes *routes, struct route_ids *ids)
{
    free(routes->to_hold.at);
    routes->to_hold = *ids;
    *ids = (struct route_ids){0};
    for (struct route *route = routes->at; route < routes->at + routes->count; route++)
        route->is_held = route->is_held || (route->rule && must_hold(routes, route->target, route->rule));
}

static bool open_targets(struct routes *routes, const struct cache_config *config, int bell, struct error *error)
{
    struct cache_setup *setup = &routes->setups[routes->setup_count++];
    if (!cache_setup_init(setup, config, error))
        return false;
    for (struct cache_spot spot = {setup, 0}; spot.server < cache_spot_count(config); spot.server++) {
        struct cache *cache = cache_open(spot, bell, error);
        if (!cache)
            return false;
        *APPEND(routes->targets, routes->target_count) = (struct target){routes_target_id(spot), spot, .cache = cache};
    }
    return true;
}

static void add_routes(struct routes *routes, const struct rule *rule, const struct cache_config *cache)
{
    for (uint32_t target = 0; target < routes->target_count; target++)
        if (routes->targets[target].cache->config == cache)
            *APPEND(routes->at, routes->count) =
                (struct route){rule, .target = target, .is_held = must_hold(routes, target, rule)};
}

static void consider_heir(struct routes *routes, uint32_t index, uint32_t heir)
{
    struct route *route = &routes->at[index];
    const struct route *other = &routes->at[heir];
    if (other != route && other->target == route->target && route_is_prefilled(other) && route->rule &&
        !route_is_outbox(route) && template_may_meet(&route->rule->key, &other->rule->key))
        column_list_add(&route->heirs, heir);
}

void routes_adopt_rules(struct routes *routes, const struct config *config, const struct rules *rules)
{
    uint32_t known = (uint32_t)routes->count;
    while (routes->rule_count < rules->count) {
        const struct rule *rule = rules->at[routes->rule_count];
        uint32_t first = (uint32_t)routes->count;
        for (size_t i = 0; i < rule->config->cache_count; i++)
            add_routes(routes, rule, &config->caches[rule->config->caches[i]]);
        *APPEND(routes->spans, routes->rule_count) = (struct span){first, (uint32_t)routes->count};
    }
    for (uint32_t added = known; added < routes->count; added++) {
        for (uint32_t other = 0; other < added; other++) {
            consider_heir(routes, added, other);
            consider_heir(routes, other, added);
        }
    }
}

bool routes_open(struct routes *routes, const struct config *config, int bell, struct error *error)
{
    routes->setups = xcalloc(config->cache_count, sizeof *routes->setups);
    for (size_t i = 0; i < config->cache_count; i++)
        if (!open_targets(routes, &config->caches[i], bell, error))
            return false;
    return true;
}

size_t routes_hang_up(struct routes *routes)
{
    for (size_t i = 0; i < routes->count; i++) {
        pattern_free(routes->at[i].pattern);
        buf_free(&routes->at[i].prefill.cursor);
        buf_free(&routes->at[i].audit_cursor);
        colon_keys_free(&routes->at[i].colon_keys);
        free(routes->at[i].heirs.at);
    }
    for (size_t i = 0; i < routes->target_count; i++)
        routes->targets[i].cache->driver->close(routes->targets[i].cache);
    routes->hung_up_count += routes->target_count;
    routes->count = routes->target_count = routes->rule_count = 0;
    return routes->hung_up_count;
}

void routes_close(struct routes *routes)
{
    for (size_t i = routes_hang_up(routes); i-- > 0;) {
        buf_free(&routes->targets[i].overtaken);
        buf_free(&routes->targets[i].in_flight);
        rebuilds_free(&routes->targets[i].rebuilds);
        free(routes->targets[i].id);
    }
    for (size_t i = 0; i < routes->setup_count; i++)
        cache_setup_free(&routes->setups[i]);
    free(routes->setups);
    free(routes->at);
    free(routes->targets);
    free(routes->spans);
    free(routes->to_hold.at);
}

struct route_name routes_name(const struct routes *routes, uint32_t index)
{
    const struct route *route = &routes->at[index];
    const char *server = routes->targets[route->target].cache->address->text;
    struct route_name name;
    if (route_is_outbox(route))
        snprintf(name.text, sizeof name.text, "the outbox on %s", server);
    else if (route->rule)
        snprintf(name.text, sizeof name.text, "rule \"%s\" (%s) on %s", route->rule->config->name,
                 route->rule->config->key, server);
    else
        snprintf(name.text, sizeof name.text, "the former keys %s on %s", route->pattern ? route->pattern->text : "",
                 server);
    return name;
}

void routes_retire(struct routes *routes, uint32_t target, struct pattern *pattern, const char *cause)
{
    *APPEND(routes->at, routes->count) = (struct route){.target = target, .pattern = pattern};
    routes_owe(routes, (uint32_t)routes->count - 1, cause);
}

void routes_retire_rule(struct routes *routes, uint32_t rule)
{
    struct span *span = &routes->spans[rule];
    for (uint32_t i = span->first; i < span->end; i++) {
        struct route *route = &routes->at[i];
        bool stored = rule_writes(route->rule) && !route->is_held;
        route_reset_prefill(route);
        route->rule = NULL;
        route->is_held = false;
        route->sweep = (struct sweep_debt){0};
        route->has_gap = route->has_gap && stored;
        route->unreached = route->heirs.count = 0;
        if (stored && route->pattern)
            routes_owe(routes, i, "their rule was changed or removed");
    }
    span->end = span->first;
}

void routes_rebind(struct routes *routes, uint32_t rule, const struct pattern *pattern)
{
    for (uint32_t i = routes->spans[rule].first; i < routes->spans[rule].end; i++) {
        struct route *route = &routes->at[i];
        struct pattern *old = route->pattern;
        if (!pattern || (old && pattern_equal(old, pattern)))
            continue;
        route->pattern = pattern_copy(pattern);
        if (!old || route->is_held) {
            pattern_free(old);
            continue;
        }
        routes_retire(routes, route->target, old, "a column of the key has changed its type");
        routes->at[routes->count - 1].colon_keys = colon_keys_copy(&routes->at[i].colon_keys);
    }
}

void routes_note_colon(struct routes *routes, uint32_t index, struct slice key)
{
    struct colon_keys *keys = &routes->at[index].colon_keys;
    bool is_first = keys->count == 0, was_incomplete = keys->is_incomplete;
    colon_keys_add(keys, key);
    if (is_first || keys->is_incomplete != was_incomplete)
        log_warn("%s: a row has ':' in a text field of the key, and stoker %s %d such keys for a resync to find; set "
                 "colons = true if no other keys start the same way, or use |urlencode",
                 routes_name(routes, index).text, is_first ? "remembers up to" : "cannot remember more than",
                 MAX_COLON_KEYS);
}

bool routes_admit(struct routes *routes, uint32_t index, struct slice key)
{
    struct route *route = &routes->at[index];
    const struct cache_config *config = routes->targets[route->target].cache->config;
    if (route->is_held)
        return false;
    if (!cache_key_fits(config, key) ||
        (config->kind == CACHE_REDIS &&
         !member_is_sound(key, route->pattern ? route->pattern->structure : STRUCTURE_NONE))) {
        route->skipped_keys++;
        if (log_due(&route->skip_log_ms))
            log_warn("%s: skipped %" PRIu64 " keys so far that the cache cannot hold, being %s",
                     routes_name(routes, index).text, route->skipped_keys, cache_key_limits(config));
        return false;
    }
    if (route->pattern && route->pattern->owns && pattern_disowns(route->pattern, key)) {
        route->disowned_keys++;
        if (log_due(&route->skip_log_ms))
            log_warn("%s: left alone %" PRIu64 " changes so far of keys outside its owns",
                     routes_name(routes, index).text, route->disowned_keys);
        return false;
    }
    if (route->pattern && route->pattern->stops_at_colons && !pattern_match(route->pattern, key, NULL) &&
        !shortened_matches(config, route->pattern, key))
        routes_note_colon(routes, index, key);
    return true;
}

static void announce(struct routes *routes, uint32_t index, const char *cause)
{
    struct sweep_debt *debt = &routes->at[index].sweep;
    routes->at[index].has_gap = routes->at[index].has_gap || !cause_keeps_rows(cause);
    bool queued = debt->first || debt->deferred;
    if (!queued)
        meters_note_resync(&routes->meters, cause);
    if (queued &&
        (debt->causes_logged >= MOST_CAUSES_LOGGED || strncmp(debt->cause, cause, sizeof debt->cause - 1) == 0))
        return;
    debt->causes_logged++;
    snprintf(debt->cause, sizeof debt->cause, "%s", cause);
    log_info("resync of %s: %s", routes_name(routes, index).text, cause);
}

static void add_cause(struct routes *routes, struct sweep_debt *debt)
{
    debt->last = routes->timeline->sequence;
    debt->first = debt->first ? debt->first : debt->last;
}

void routes_release(struct routes *routes, uint32_t index)
{
    struct route *route = &routes->at[index];
    route->is_held = false;
    route->sweep.first = 0;
    if (!route->sweep.deferred)
        add_cause(routes, &route->sweep);
}

static void end_deferral(struct routes *routes, struct sweep_debt *debt)
{
    if (debt->deferred && !coordinate_before(routes->position->at, debt->until)) {
        debt->deferred = false;
        add_cause(routes, debt);
    }
}

static void doubt_outbox(struct routes *routes, uint32_t index, const char *cause)
{
    struct route *route = &routes->at[index];
    route->doubts++;
    if (log_due(&route->doubt_log_ms))
        route->sweep.causes_logged = 0;
    bool is_news =
        route->sweep.causes_logged == 0 || strncmp(route->sweep.cause, cause, sizeof route->sweep.cause - 1) != 0;
    snprintf(route->sweep.cause, sizeof route->sweep.cause, "%s", cause);
    if (is_news && route->sweep.causes_logged++ < MOST_CAUSES_LOGGED)
        log_error("%s may have lost entries, which nothing can rebuild, after %s", routes_name(routes, index).text,
                  cause);
}

void routes_note_gap(struct routes *routes, const char *cause)
{
    for (uint32_t i = 0; i < routes->count; i++) {
        if (!route_is_outbox(&routes->at[i]) || routes->at[i].has_gap)
            continue;
        routes->at[i].has_gap = true;
        log_error("%s has lost any entries that stoker could not read, and nothing can rebuild them; stoker is "
                  "unhealthy until that cache is flushed. The cause: %s",
                  routes_name(routes, i).text, cause);
    }
}

bool routes_target_has_outbox(const struct routes *routes, uint32_t target)
{
    for (size_t i = 0; i < routes->count; i++)
        if (routes->at[i].target == target && route_is_outbox(&routes->at[i]))
            return true;
    return false;
}

void routes_owe(struct routes *routes, uint32_t route, const char *cause)
{
    if (route_is_outbox(&routes->at[route])) {
        doubt_outbox(routes, route, cause);
        return;
    }
    announce(routes, route, cause);
    if (!routes->at[route].sweep.deferred)
        add_cause(routes, &routes->at[route].sweep);
}

void routes_owe_all(struct routes *routes, const char *cause)
{
    for (uint32_t i = 0; i < routes->count; i++)
        if (routes->at[i].rule)
            routes_owe(routes, i, cause);
}

void routes_owe_rule(struct routes *routes, uint32_t rule, const char *cause)
{
    for (uint32_t i = routes->spans[rule].first; i < routes->spans[rule].end; i++)
        routes_owe(routes, i, cause);
}

void routes_defer(struct routes *routes, uint32_t route, const char *cause, struct coordinate until)
{
    struct sweep_debt *debt = &routes->at[route].sweep;
    if (route_is_outbox(&routes->at[route]))
        return;
    if (cause) {
        announce(routes, route, cause);
        end_deferral(routes, debt); /* or a table that keeps changing would never be swept */
    } else if (route_owes_sweep(&routes->at[route])) {
        debt->first = debt->last = 0;
    } else {
        return;
    }
    debt->deferred = true;
    debt->until = until;
}

void routes_tend(struct routes *routes)
{
    for (size_t i = 0; i < routes->count; i++)
        end_deferral(routes, &routes->at[i].sweep);
}

void routes_note_new_life(struct routes *routes, uint32_t target, bool empty)
{
    for (uint32_t i = 0; i < routes->count; i++) {
        struct route *route = &routes->at[i];
        if (route->target != target)
            continue;
        route->has_gap = !empty && route_is_outbox(route);
        if (route->has_gap)
            log_error("%s may hold older values, as the server has restarted or failed over; stoker is unhealthy until "
                      "that cache is flushed",
                      routes_name(routes, i).text);
        if (route->rule && !route_is_outbox(route)) {
            route_reset_prefill(route);
            routes_owe(routes, i, CAUSE_NEW_LIFE);
        }
    }
}

bool routes_needs_flush(const struct routes *routes, const struct route *route)
{
    return route->has_gap && (route_is_outbox(route) || (routes->targets[route->target].cache->unlistable &&
                                                         route->pattern && route->pattern->template.field_count > 0));
}

uint64_t routes_fingerprint(const struct routes *routes, const struct route *route)
{
    return route->rule ? rule_fingerprint_in(route->rule, routes->targets[route->target].spot.setup->fingerprint) : 0;
}

void route_owe_prefill(struct route *route)
{
    if (route_is_prefilled(route))
        route->prefill.owed = route->prefill.urgent = true;
}

void route_reset_prefill(struct route *route)
{
    route->prefill.owed = route->prefill.begun = false;
    route->prefill.cursor.size = 0;
}
