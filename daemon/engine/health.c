#include "engine/health.h"

#include <inttypes.h>

#include "base/clock.h"

enum { LONGEST_SILENCE_MS = 6 * STREAM_HEARTBEAT_S * 1000, LONGEST_LAG_MS = 60000 };

static void add_problem(struct buf *reasons, const struct error *problem)
{
    if (problem->text[0])
        buf_printf(reasons, "%s\n", problem->text);
}

static void add_source_problems(const struct engine *engine, struct buf *reasons)
{
    const struct feed *feed = &engine->feed;
    int64_t now_ms = clock_ms(), lag_ms = timeline_lag_ms(&engine->timeline, now_ms);
    struct buf why = {0};
    if (engine->stop_asked_ms)
        buf_add_text(reasons, "stoker is stopping\n");
    else if (!feed->streaming || feed->leaving)
        buf_printf(reasons, "not streaming: %s\n",
                   feed->problem.text[0] ? feed->problem.text : "connecting to the source");
    else if (engine->waiting_since_ms && now_ms > engine->waiting_since_ms + LONGEST_SILENCE_MS)
        buf_printf(reasons, "the source %s has %s for %" PRId64 " s\n", feed->server.login.address.text,
                   engine->follower.tables_stale ? "held back a table's definition" : "been silent",
                   (now_ms - engine->waiting_since_ms) / 1000);
    else if (lag_ms > LONGEST_LAG_MS)
        buf_printf(reasons, "the stream is at least %" PRId64 " s behind the source\n", lag_ms / 1000);
    if (timeline_stuck(&engine->timeline, now_ms, &why))
        buf_printf(reasons, "the fence is stuck, which holds up second passes: %s\n", buf_text(&why));
    buf_free(&why);
}

static void add_cache_problems(const struct engine *engine, struct buf *reasons)
{
    for (size_t i = 0; i < engine->routes.target_count; i++) {
        const struct cache *cache = engine->routes.targets[i].cache;
        if (cache->problem.text[0])
            buf_printf(reasons, "cache \"%s\" is %s: %s\n", cache->config->name, cache->up ? "failing" : "down",
                       cache->problem.text);
        else if (!cache->up)
            buf_printf(reasons, "cache \"%s\": connecting to %s\n", cache->config->name, cache->address->text);
        else
            add_problem(reasons, &engine->sweepers[i].problem);
        add_problem(reasons, &engine->sweepers[i].claimer.problem);
    }
}

static void add_rule_problems(const struct engine *engine, struct buf *reasons)
{
    struct error error;
    for (uint32_t rule = 0; rule < engine->rules->count; rule++)
        if (!engine->rules->at[rule]->retired && catalog_rule_is_broken(&engine->catalog, rule) &&
            !catalog_check_rule(&engine->catalog, rule, &error))
            add_problem(reasons, &error);
    for (uint32_t i = 0; i < engine->routes.count; i++)
        if (engine->routes.at[i].is_held)
            buf_printf(reasons, "%s is new, and changes no key until it is clear that the keys there are its own\n",
                       routes_name(&engine->routes, i).text);
        else if (engine->routes.at[i].unreached)
            buf_printf(reasons,
                       "%s: a resync left %" PRIu64 " keys that have ':' in a text field; set colons = true if "
                       "no other keys start the same way, or use |urlencode, or delete them and run stoker resync\n",
                       routes_name(&engine->routes, i).text, engine->routes.at[i].unreached);
}

static void add_losses(const struct engine *engine, struct buf *reasons)
{
    const struct routes *routes = &engine->routes;
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->at[i];
        if (routes_needs_flush(routes, route))
            buf_printf(reasons, "%s %s, so keys may be stale: flush that cache, then run stoker flushed --cache %s\n",
                       routes_name(routes, i).text,
                       route_is_outbox(route) ? "has lost entries" : "may have lost rows, whose keys cannot be listed",
                       routes->targets[route->target].cache->config->name);
    }
    if (engine->dispatch.owes_replay)
        buf_add_text(reasons, "a cache has missed outbox entries, which will be replayed from the checkpoint\n");
}

void health_problems(const struct engine *engine, struct buf *reasons)
{
    if (engine->standby.deposed)
        buf_add_text(reasons, "stoker has lost the lock, and is deleting the keys that it had in flight\n");
    if (engine->standby.waiting && engine->standby.news.problem.text[0])
        buf_printf(reasons, "cannot ask for the lock: %s\n", engine->standby.news.problem.text);
    if (engine->standby.deposed || engine->standby.waiting)
        return;
    sync_add_problem(&engine->sync, reasons);
    if (engine_has_source(engine))
        add_source_problems(engine, reasons);
    add_cache_problems(engine, reasons);
    add_rule_problems(engine, reasons);
    add_losses(engine, reasons);
    add_problem(reasons, &engine->prefiller.problem);
    add_problem(reasons, &engine->progress.problem);
}

static void add_unacknowledged(const struct routes *routes, struct buf *reasons)
{
    for (size_t i = 0; i < routes->target_count; i++)
        if (routes->targets[i].cache->acknowledged < routes->targets[i].debts_sent)
            buf_printf(reasons, "%s has yet to acknowledge a resync\n", routes->targets[i].cache->address->text);
}

void health_waits(const struct engine *engine, struct buf *reasons)
{
    const struct routes *routes = &engine->routes;
    if (engine->standby.waiting)
        buf_printf(reasons, "standing by for the lock \"%s\"\n", engine->config->standby);
    if (coordinate_before(engine->progress.applied.at, engine->feed.end_at_attach))
        buf_add_text(reasons, "catching up with the binlog\n");
    if (engine->follower.tables_stale)
        buf_add_text(reasons, "reading a table's definition\n");
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct rule *rule = routes->at[i].rule;
        if (route_owes_sweep(&routes->at[i]) && (routes->at[i].pattern || !engine->follower.has_definitions))
            buf_printf(reasons, "%s is owed a resync: %s\n", routes_name(routes, i).text, routes->at[i].sweep.cause);
        else if (route_owes_prefill(&routes->at[i]))
            buf_printf(reasons, "%s is being prefilled\n", routes_name(routes, i).text);
        else if (route_is_prefilled(&routes->at[i]) && rounds_are_failing(&engine->dispatch.rounds, rule->index))
            buf_printf(reasons, "%s lacks keys whose query fails\n", routes_name(routes, i).text);
    }
    add_unacknowledged(routes, reasons);
}

void health_doubts(const struct engine *engine, struct buf *reasons)
{
    const struct routes *routes = &engine->routes;
    if (!engine->feed.streaming) {
        health_problems(engine, reasons);
        health_waits(engine, reasons);
        return;
    }
    add_cache_problems(engine, reasons);
    add_losses(engine, reasons);
    for (uint32_t i = 0; i < routes->count; i++)
        if (route_owes_sweep(&routes->at[i]) && routes->at[i].pattern)
            buf_printf(reasons, "%s is owed a resync: %s\n", routes_name(routes, i).text, routes->at[i].sweep.cause);
    add_unacknowledged(routes, reasons);
}

const char *health_of_route(const struct engine *engine, const struct route *route)
{
    if (routes_needs_flush(&engine->routes, route) ||
        (route->rule && catalog_rule_is_broken(&engine->catalog, route->rule->index)))
        return "broken";
    if (route->sweep.running)
        return "sweeping";
    if (route_owes_sweep(route))
        return "owed";
    return route->prefill.owed || route->prefill.begun ? "prefilling" : "live";
}
