#include "engine/status.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cache/prefix/tracker.h"
#include "engine/engine.h"

const char *const RULE_STATE_NAMES[] = {[RULE_LIVE] = "live",
                                        [RULE_PREFILLING] = "prefilling",
                                        [RULE_RESYNC_PENDING] = "owed",
                                        [RULE_SWEEPING] = "sweeping",
                                        [RULE_BROKEN] = "broken"};

const char *const LAG_CAUSE_NAMES[] = {[LAG_NONE] = "",           [LAG_STREAM] = "stream",   [LAG_WRITES] = "writes",
                                       [LAG_QUERIES] = "queries", [LAG_LOOKUPS] = "lookups", [LAG_RESYNC] = "resync"};

/* The copy lasts as long as the snapshot. NULL becomes empty text. */
static const char *copy_text(struct status *status, const char *text)
{
    if (!text || !text[0])
        return "";
    return *APPEND(status->texts, status->text_count) = xstrdup(text);
}

/* Frees the buffer. */
static const char *take_text(struct status *status, struct buf *text)
{
    const char *copy = text->size ? copy_text(status, buf_text(text)) : "";
    buf_free(text);
    return copy;
}

static void copy_daemon(struct status *status, const struct engine *engine)
{
    const struct config *config = engine->config;
    status->now_ms = clock_ms();
    status->has_source = engine_has_source(engine);
    status->is_stopping = engine->stop_asked_ms != 0;
    status->reload_problem = copy_text(status, engine->reloader->problem.text);
    status->is_standing_by = engine->standby.waiting;
    status->is_deposed = engine->standby.deposed;
    status->lock_name = copy_text(status, config->standby);
    status->lock_problem = copy_text(status, engine->standby.lock.problem.text);
    status->lag_limit_ms = config->max_lag_ms + core_window_ms(config) - config->fill_window_ms;
    status->ledger_limit_bytes = config->ledger_memory;
    status->histories = engine->histories;
}

static void copy_source(struct status *status, const struct engine *engine)
{
    const struct replica *replica = &engine->replica;
    struct buf sync_problem = {0};
    status->replica_state = replica->state;
    status->is_streaming = replica->streaming;
    status->is_switching = replica->is_switching;
    status->source_address = copy_text(status, replica->server.login.address.text);
    status->source_problem = copy_text(status, replica->problem.text);
    status->source_silence_ms = replica->waiting_since_ms ? status->now_ms - replica->waiting_since_ms : 0;
    status->rows = replica->row_count;
    status->has_definitions = engine->core && capture_has_definitions(engine->capture);
    status->has_stale_definitions = replica->state == REPLICA_READING_SCHEMA || replica->state == REPLICA_SAVING;
    status->is_sync_active = sync_is_active(&engine->sync);
    sync_add_problem(&engine->sync, &sync_problem);
    status->sync_problem = take_text(status, &sync_problem);
}

static void copy_core(struct status *status, const struct engine *engine)
{
    struct core_status core = {.stuck_fence = -1, .audit_ratio = 1};
    struct buf warnings = {0}, stuck_fence = {0};
    if (engine->core) {
        core = core_status(engine->core);
        position_copy(&status->applied, core.applied);
        position_copy(&status->saved, core.saved);
        status->totals = *core.totals;
        status->needs_replay = core_needs_replay(engine->core);
        core_add_warnings(engine->core, &warnings);
    }
    if (core.stuck_fence >= 0 && (size_t)core.stuck_fence < engine->fence_count)
        fence_explain(engine->fences[core.stuck_fence], &stuck_fence);
    status->stuck_fence = take_text(status, &stuck_fence);
    status->warnings = take_text(status, &warnings);
    core.applied = &status->applied;
    core.saved = &status->saved;
    core.totals = &status->totals;
    core.save_problem = copy_text(status, core.save_problem);
    core.spill_problem = copy_text(status, core.spill_problem);
    core.audit_finding = copy_text(status, core.audit_finding);
    status->core = core;
}

static const char *copy_prefix(struct status *status, struct prefix_tracker *tracker)
{
    struct buf text = {0};
    prefix_tracker_describe(tracker, &text);
    return take_text(status, &text);
}

static struct cache_snapshot copy_cache(struct status *status, const struct cache *cache)
{
    return (struct cache_snapshot){
        .name = copy_text(status, cache->config->name),
        .server = copy_text(status, cache->address->text),
        .problem = copy_text(status, cache->problem.text),
        .prefix = cache->prefixes ? copy_prefix(status, cache->prefixes) : NULL,
        .up = cache->up,
        .has_store = cache->store != NULL,
        .writes = cache->sent,
        .backlog_writes = cache->sent - cache->acknowledged,
        .backlog_bytes = cache->backlog_size,
        .refused = cache->refused,
        .store = cache->store ? store_totals(cache->store) : (struct store_totals){0},
    };
}

/* The late pass's repeat of a resync leaves a route live: no key is known to be stale meanwhile. */
static enum rule_state rule_state_of(const struct route_status *route, bool is_broken)
{
    if (is_broken || route->needs_flush)
        return RULE_BROKEN;
    if (route->needs_resync || route->state == ROUTE_HELD)
        return route->state == ROUTE_SWEEPING ? RULE_SWEEPING : RULE_RESYNC_PENDING;
    return route->prefill.is_pending || route->prefill.has_begun ? RULE_PREFILLING : RULE_LIVE;
}

static bool concerns_health(const struct status *status, const struct route_snapshot *route)
{
    return route->state != RULE_LIVE || route->core.problem[0] || route->core.unreached_keys ||
           route->core.lacks_keys || route->core.is_hidden || route->core.lag.ms > status->lag_limit_ms;
}

/* Replaces what the route borrows from the core with copies. */
static void detach_route(struct status *status, struct route_snapshot *route)
{
    const struct rule *rule = route->core.rule;
    route->core.rule = NULL;
    route->core.resync_cause = copy_text(status, route->core.resync_cause);
    route->core.problem = copy_text(status, route->core.problem);
    route->rule_problem = copy_text(status, route->rule_problem);
    if (!rule)
        return;
    route->name = copy_text(status, rule->config->name);
    route->key = copy_text(status, rule->config->key);
    route->is_outbox = rule->config->kind == RULE_OUTBOX;
    route->is_prefilled = rule->config->prefill;
    route->has_query = rule->query.sql != NULL;
    route->has_owns = rule->config->owns != NULL;
}

static void copy_routes(struct status *status, const struct engine *engine, enum status_scope scope)
{
    const struct rule *last_rule = NULL;
    for (struct route_id id = {0}; id.index < status->core.route_count; id.index++) {
        struct route_snapshot route = {.core = core_route_status(engine->core, id)};
        const struct rule *rule = route.core.rule;
        struct cache_snapshot *cache = &status->caches[route.core.target];
        route.rule_problem = rule ? capture_rule_problem(engine->capture, (struct rule_id){rule->index}) : NULL;
        cache->awaits_resync_acks = cache->awaits_resync_acks || route.core.awaits_resync_acks;
        route.cache = cache;
        route.state = rule_state_of(&route.core, route.rule_problem != NULL);
        route.is_first_of_rule = rule != last_rule;
        last_rule = rule;
        if (scope == STATUS_FOR_HEALTH && !concerns_health(status, &route))
            continue;
        route.reads_through = rule && rule->config->read_through;
        if (route.reads_through)
            route.through = through_totals(engine, rule);
        route.label = copy_text(status, core_route_label(engine->core, id).text);
        detach_route(status, &route);
        *APPEND(status->routes, status->route_count) = route;
    }
}

struct status *status_take(const struct engine *engine, enum status_scope scope)
{
    struct status *status = xcalloc(1, sizeof *status);
    copy_daemon(status, engine);
    copy_source(status, engine);
    copy_core(status, engine);
    for (size_t i = 0; i < status->core.target_count; i++)
        *APPEND(status->caches, status->cache_count) = copy_cache(status, core_cache(engine->core, i));
    copy_routes(status, engine, scope);
    return status;
}

struct status_call {
    enum status_scope scope;
    struct status *status;
};

static void take_on_loop(struct engine *engine, void *context)
{
    struct status_call *call = context;
    call->status = status_take(engine, call->scope);
}

struct status *status_fetch(struct engine *engine, enum status_scope scope)
{
    struct status_call call = {.scope = scope};
    engine_call(engine, take_on_loop, &call);
    return call.status;
}

void status_free(struct status *status)
{
    if (!status)
        return;
    position_free(&status->applied);
    position_free(&status->saved);
    free_strings(status->texts, status->text_count);
    free(status->caches);
    free(status->routes);
    free(status);
}

static void take_stream_on_loop(struct engine *engine, void *context)
{
    struct stream_status *stream = context;
    stream->is_streaming = engine->replica.streaming;
    stream->server = engine->replica.server;
    position_copy(&stream->applied, engine->core ? core_applied(engine->core) : &(struct position){0});
}

bool status_fetch_stream(struct engine *engine, struct stream_status *stream)
{
    return engine_call(engine, take_stream_on_loop, stream);
}
