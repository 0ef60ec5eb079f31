#include "core/routes.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "core/claims.h"
#include "core/expansions.h"
#include "core/pass_logs.h"
#include "core/prefills.h"
#include "core/queries.h"
#include "core/resyncs.h"
#include "core/unmatched.h"
#include "core/warmup.h"
#include "core/writes.h"
#include "rules/field_values.h"

/*
 *   HELD ──> RESYNC_PENDING <──> SWEEPING ──> GONE
 *               ^       │          │
 *               └─ LIVE <──────────┘            Any state can lead to GONE, when the rule is removed.
 */
void route_move(struct route *route, enum route_state state, const char *why)
{
    static const unsigned allowed[] = {
        [ROUTE_HELD] = 1U << ROUTE_RESYNC_PENDING,
        [ROUTE_LIVE] = 1U << ROUTE_HELD | 1U << ROUTE_RESYNC_PENDING,
        [ROUTE_RESYNC_PENDING] = 1U << ROUTE_HELD | 1U << ROUTE_SWEEPING,
        [ROUTE_SWEEPING] = 1U << ROUTE_LIVE | 1U << ROUTE_RESYNC_PENDING,
        [ROUTE_GONE] = 1U << ROUTE_RESYNC_PENDING,
    };
    if (state != ROUTE_GONE && !(allowed[route->state] & 1U << state)) {
        log_error("%s cannot go from state %d to %d for %s", route_label(route).text, route->state, state, why);
        abort();
    }
    route->state = state;
}

static struct route *add_route(struct core *core, const struct rule *rule, struct target *target)
{
    struct route *route = xcalloc(1, sizeof *route);
    *route = (struct route){{(uint32_t)core->route_count}, rule, target, .state = rule ? ROUTE_LIVE : ROUTE_GONE};
    route->writes.queue.memory.seed = route->warmup.cold.memory.seed = route->warmup.failed.seed = core->seed;
    route->resync.pending.since_ms = route->resync.running.since_ms = route->prefill.since_ms = NOT_STALE;
    for (size_t i = 0; i < LOG_KINDS; i++)
        route->logs[i].oldest_ticket = NO_TICKET;
    *APPEND(core->routes, core->route_count) = route;
    core->live_route_count += rule != NULL;
    return route;
}

static void note_overlaps(struct core *core, struct route *route)
{
    FOR_ROUTES (other, core, 0, route->id.index) {
        if (other->target == route->target && route_can_resync(other) && route_can_resync(route) &&
            template_may_meet(&route->rule->key, &other->rule->key)) {
            *APPEND(route->overlaps.at, route->overlaps.count) = other->id.index;
            *APPEND(other->overlaps.at, other->overlaps.count) = route->id.index;
        }
    }
}

static void hold_if_named(const struct core *core, struct route *route)
{
    if (route->rule && route->state != ROUTE_HELD && route_names_have(&core->to_hold, route->target->name, route->rule))
        route_move(route, ROUTE_HELD, "keys that could not be surveyed");
}

static void add_rule(struct core *core, const struct rule *rule)
{
    uint32_t first = (uint32_t)core->route_count;
    for (size_t i = 0; !rule->retired && i < rule->config->cache_count; i++) {
        for (struct target *target = core->targets; target < core->targets + core->target_count; target++) {
            if (target->cache->config != &core->config->caches[rule->config->caches[i]])
                continue;
            struct route *route = add_route(core, rule, target);
            target->reads_through = target->reads_through || rule->config->read_through;
            note_overlaps(core, route);
            unmatched_join(core, route);
            hold_if_named(core, route);
        }
    }
    *APPEND(core->rules, core->rule_count) =
        (struct rule_state){rule, NULL, first, .end_route = (uint32_t)core->route_count};
}

size_t routes_add(struct core *core, const struct rules *rules)
{
    size_t first = core->route_count;
    while (core->rule_count < rules->count)
        add_rule(core, rules->at[core->rule_count]);
    return first;
}

void core_hold_routes(struct core *core, struct route_names *names)
{
    free(core->to_hold.hashes);
    core->to_hold = *names;
    *names = (struct route_names){0};
    for (size_t i = 0; i < core->target_count; i++)
        core->targets[i].survey_at_ms = 0; /* a reload may have given a held rule `claim_keys` */
    FOR_EACH_ROUTE (route, core)
        if (route->state != ROUTE_SWEEPING && route->resync.count == 0)
            hold_if_named(core, route);
}

struct route *routes_add_retired(struct core *core, struct target *target, struct pattern *pattern,
                                 enum resync_reason reason)
{
    struct route *route = add_route(core, NULL, target);
    route->pattern = pattern;
    resync_request_for(core, route, reason);
    return route;
}

/* Its writes go on, and its sweep waits for them. */
static void retire(struct core *core, struct route *route)
{
    bool stored = rule_writes(route->rule) && route->state != ROUTE_HELD;
    resync_forget(core, route);
    prefill_reset(route);
    warmup_clear(core, route);
    pass_logs_clear(core, route);
    claims_retire(route);
    unmatched_leave(route);
    buf_free(&route->audit_keys);
    route_move(route, ROUTE_GONE, "the removal of its rule");
    route->rule = NULL;
    route->has_gap = route->has_gap && stored;
    route->unreached = route->overlaps.count = 0;
    core->live_route_count--;
    if (stored && route->pattern)
        resync_request_for(core, route, RESYNC_RULE_REMOVED);
}

static bool awaits_late_pass(const struct core *core, const struct route *route)
{
    return !pass_logs_are_empty(route) || resync_needs_repeat(route) || core->ledger.count > 0 ||
           core->progress.is_recovering || !queries_passed(core, core->last_ticket, false);
}

/* A new rule may have a retired one's keys. Its resync is repeated in place of the late passes that those lose. */
void core_update_rules(struct core *core, const struct rules *rules)
{
    bool loses_late_passes = false;
    for (struct rule_state *rule = core->rules; rule && rule < core->rules + core->rule_count; rule++) {
        if (!rule->rule->retired)
            continue;
        FOR_ROUTES_OF (route, core, rule) {
            loses_late_passes = loses_late_passes || awaits_late_pass(core, route);
            retire(core, route);
        }
        rule->end_route = rule->first_route;
    }
    size_t first = routes_add(core, rules);
    FOR_ROUTES (route, core, first, core->route_count) {
        if (route->rule->table_pattern)
            claims_require(route);
        resync_request_for(core, route, RESYNC_NEW_RULE);
        route->resync.pending.repeats = loses_late_passes;
    }
}

static void set_pattern(struct core *core, const struct rule_state *rule, const struct pattern *pattern,
                        struct binlog_offset proven_from)
{
    for (uint32_t i = rule->first_route; i < rule->end_route; i++) {
        struct route *route = core->routes[i];
        struct pattern *old = route->pattern;
        if (old && pattern_equal(old, pattern))
            continue;
        route->pattern = pattern_copy(pattern);
        if (!old || route->state == ROUTE_HELD) {
            pattern_free(old);
            continue;
        }
        old = claims_change_pattern(route, old);
        if (!old)
            continue;
        struct route *retired = routes_add_retired(core, route->target, old, RESYNC_KEY_TYPE);
        retired->colon_keys = colon_keys_copy(&route->colon_keys);
        resync_postpone(retired, proven_from);
    }
}

/* The table of a pattern's rule may be gone before stoker has seen it. Its keys had the shape of its siblings'. */
static void borrow_pattern(struct core *core, const struct rule_state *rule, struct binlog_offset proven_from)
{
    const struct rule_config *config = rule->rule->config;
    for (size_t i = 0; i < core->route_count && !core->routes[rule->first_route]->pattern; i++) {
        const struct route *sibling = core->routes[i];
        if (!sibling->rule || sibling->rule->table_pattern != rule->rule->table_pattern || !sibling->pattern)
            continue;
        struct pattern *pattern = pattern_new(config->template, sibling->pattern->shapes);
        if (pattern_restrict_to_rule(pattern, rule->rule, &(struct error){0}))
            set_pattern(core, rule, pattern, proven_from);
        pattern_free(pattern);
    }
}

void core_bind_rules(struct core *core, struct plan *const *plans, struct binlog_offset proven_from)
{
    bool has_free_fields = core->expansion_times != NULL;
    for (size_t i = 0; i < core->rule_count; i++) {
        struct plan *old = core->rules[i].plan;
        if (plans[i] == old)
            continue;
        core->rules[i].plan = plan_retain(plans[i]);
        plan_release(old);
        if (plans[i] && plans[i]->pattern)
            set_pattern(core, &core->rules[i], plans[i]->pattern, proven_from);
        has_free_fields = has_free_fields || (plans[i] && plans[i]->free_set_count > 0);
    }
    for (size_t i = 0; i < core->route_count; i++) {
        struct route *route = core->routes[i];
        if (route->pattern || !route_can_resync(route))
            continue;
        if (route->rule->table_pattern)
            borrow_pattern(core, &core->rules[route->rule->index], proven_from);
        if (!route->pattern)
            claims_require(route); /* its table may come later */
    }
    if (has_free_fields)
        expansions_prepare_caches(core);
}

void core_note_redefinition(struct core *core, struct rule_id rule)
{
    FOR_ROUTES_OF (route, core, &core->rules[rule.index]) {
        route->epoch = ++core->epoch;
        prefill_reset(route);
    }
}

void routes_free(struct core *core)
{
    FOR_EACH_ROUTE (route, core) {
        writes_free(core, route);
        warmup_clear(core, route);
        pass_logs_clear(core, route);
        pattern_free(route->pattern);
        pattern_free(route->claim.granted);
        colon_keys_free(&route->colon_keys);
        buf_free(&route->resync.vouched.hashes);
        buf_free(&route->prefill.cursor);
        buf_free(&route->audit_cursor);
        buf_free(&route->audit_keys);
        unmatched_leave(route);
        free(route->sweep_problem);
        free(route->prefill_problem);
        free(route->overlaps.at);
        free(route);
    }
    for (size_t i = 0; i < core->rule_count; i++)
        plan_release(core->rules[i].plan);
    free(core->routes);
    free(core->rules);
    free(core->to_hold.hashes);
}

uint64_t route_fingerprint(const struct route *route)
{
    return route->rule ? rule_fingerprint_in(route->rule, route->target->server.setup->fingerprint) : 0;
}

struct target *routes_find_target(const struct core *core, const char *name)
{
    for (size_t i = 0; i < core->target_count; i++)
        if (strcmp(core->targets[i].name, name) == 0)
            return &core->targets[i];
    return NULL;
}

struct route_label route_label(const struct route *route)
{
    const char *server = cache_server_address(route->target->server)->text;
    struct route_label label;
    if (route_is_outbox(route))
        snprintf(label.text, sizeof label.text, "the outbox on %s", server);
    else if (route->rule && strcmp(route->rule->config->name, route->rule->config->key) == 0)
        snprintf(label.text, sizeof label.text, "rule \"%s\" on %s", route->rule->config->name, server);
    else if (route->rule)
        snprintf(label.text, sizeof label.text, "rule \"%s\" (%s) on %s", route->rule->config->name,
                 route->rule->config->key, server);
    else
        snprintf(label.text, sizeof label.text, "the former keys %s on %s", route->pattern ? route->pattern->text : "",
                 server);
    return label;
}

void route_set_problem(char **problem, const char *text)
{
    free(*problem);
    *problem = text ? xstrdup(text) : NULL;
}

void route_fail(struct core *core, struct route *route, enum read_kind kind, const char *why)
{
    enum { MAX_PAUSE_MS = 8000 };
    bool is_sweep = kind == READ_SWEEP;
    struct error problem;
    error_set(&problem, ERROR_TRANSIENT, "cannot %s %s: %s", is_sweep ? "sweep" : "prefill", route_label(route).text,
              why);
    route_set_problem(is_sweep ? &route->sweep_problem : &route->prefill_problem, problem.text);
    backoff_fail(is_sweep ? &route->resync.backoff : &route->prefill.backoff, core->now_ms, RETRY_MS, MAX_PAUSE_MS);
    if (core_log_due(core, &route->failure_log_ms))
        log_error("%s; trying again", problem.text);
}

struct plan *route_plan(const struct core *core, const struct route *route)
{
    struct plan *plan = route_key_plan(core, route);
    return plan && plan->action != EFFECT_DELETE && !route_is_outbox(route) ? plan : NULL;
}

bool route_needs_flush(const struct route *route)
{
    return route->has_gap && (route_is_outbox(route) || (route->target->cache->unlistable && route->pattern &&
                                                         route->pattern->template.field_count > 0));
}

void route_note_colon(struct route *route, struct slice key)
{
    struct colon_keys *keys = &route->colon_keys;
    bool is_first = keys->count == 0, was_incomplete = keys->is_incomplete;
    colon_keys_add(keys, key);
    if (is_first || keys->is_incomplete != was_incomplete)
        log_warn("%s: a row has ':' in a text field of the key, and stoker %s %d such keys for a resync to find; set "
                 "colons = true if no other keys start the same way, or use |urlencode",
                 route_label(route).text, is_first ? "remembers up to" : "cannot remember more than", MAX_COLON_KEYS);
}

bool route_admit(struct core *core, struct route *route, struct slice key)
{
    const struct cache_config *config = route->target->cache->config;
    const struct pattern *pattern = route->pattern;
    if (route->state == ROUTE_HELD)
        return false;
    if (!cache_key_fits(config, key) ||
        (route->target->can->has_structures && !member_is_sound(key, pattern ? pattern->structure : STRUCTURE_NONE))) {
        route->skipped_keys++;
        if (core_log_due(core, &route->skip_log_ms))
            log_warn("%s: skipped %" PRIu64 " keys so far that the cache cannot hold, being %s",
                     route_label(route).text, route->skipped_keys, cache_key_limits(config));
        return false;
    }
    if (pattern && pattern->owns && pattern_disowns(pattern, key)) {
        route->disowned_keys++;
        if (route->rule && route->rule->config->owns && core_log_due(core, &route->skip_log_ms))
            log_warn("%s: skipped a change to a key outside its owns condition (%" PRIu64 " so far)",
                     route_label(route).text, route->disowned_keys);
        return false;
    }
    if (pattern && pattern->stops_at_colons && !pattern_match(pattern, key, NULL))
        route_note_colon(route, key);
    return true;
}

struct route *routes_find_taker(const struct core *core, struct route *route, struct effect *effect)
{
    for (size_t i = 0; effect->op == EFFECT_DELETE && i < route->overlaps.count; i++) {
        struct route *other = core->routes[route->overlaps.at[i]];
        if (route_is_prefilled(other) && other->pattern && other->state != ROUTE_HELD &&
            pattern_covers(other->pattern, effect->key)) {
            *effect = (struct effect){EFFECT_REREAD, {other->rule->index}, .key = effect->key};
            return other;
        }
    }
    return route;
}

/* While a key's own server is down, a client may well fall back to another, so the key is deleted on all the rest. */
static bool is_for_server(const struct core *core, const struct target *target, struct effect *effect, size_t *home)
{
    struct cache_server server = target->server;
    if (!server.setup->placement || !cache_key_fits(server.setup->config, effect->key))
        return server.index == 0 || !server.setup->placement;
    if (server.index == 0) /* a pool's targets lie together, in order */
        *home = target->index + cache_home(server, effect->key);
    if (target->index != *home)
        *effect = effect_as_delete(effect);
    return target->index == *home || !core->targets[*home].cache->up;
}

struct route *routes_aim(struct core *core, struct route *route, struct effect *effect, size_t *home)
{
    route = routes_find_taker(core, route, effect);
    return is_for_server(core, route->target, effect, home) && route_admit(core, route, effect->key) ? route : NULL;
}
