#include "engine/health.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_SILENCE_MS = 6 * STREAM_HEARTBEAT_S * 1000,
    /* One cause can hit thousands of tenants' rules at once, and a few lines say as much as all of them. */
    MAX_LAGGING_RULES = 3,
    MAX_READ_PROBLEMS = 5,
};

static void add_line(struct buf *lines, const char *text)
{
    if (text[0])
        buf_printf(lines, "%s\n", text);
}

static bool is_stream_late(const struct status *status)
{
    return status->core.stream_lag_ms > status->lag_limit_ms;
}

static const char *stream_advice(const struct status *status)
{
    if (status->replica_state == REPLICA_PAUSED)
        return "it is waiting for room for more changes; check the caches, and the disk of state_dir";
    if (status->replica_state == REPLICA_READING_SCHEMA)
        return "it is waiting for a table's definition; look for a lock on a watched table";
    return "it is working through a backlog; if that does not shrink, check stoker's CPU and its link to the source";
}

static void add_source_problems(const struct status *status, struct buf *lines)
{
    if (status->is_stopping)
        add_line(lines, "stoker is stopping");
    else if (!status->is_streaming && !status->is_switching)
        buf_printf(lines, "not streaming: %s\n",
                   status->source_problem[0] ? status->source_problem : "connecting to the source");
    else if (status->source_silence_ms > MAX_SILENCE_MS)
        buf_printf(lines, "the source %s has %s for %" PRId64 " s\n", status->source_address,
                   status->replica_state == REPLICA_READING_SCHEMA ? "held back a table's definition" : "been silent",
                   status->source_silence_ms / 1000);
    else if (is_stream_late(status))
        buf_printf(lines, "the stream is up to %" PRId64 " s behind the source, so every rule lags: %s\n",
                   status->core.stream_lag_ms / 1000, stream_advice(status));
    if (status->stuck_fence[0])
        buf_printf(lines, "second passes and resyncs are held up: %s\n", status->stuck_fence);
}

/* While the stream is late, so is every write in flight. A route is then to blame only if it is further behind. */
static bool lags_by_itself(const struct status *status, const struct route_snapshot *route)
{
    struct lag lag = route->core.lag;
    return lag.ms > status->lag_limit_ms && lag.cause != LAG_STREAM &&
           (!is_stream_late(status) || lag.ms > status->core.stream_lag_ms + 2 * LAG_RESOLUTION_MS);
}

static void add_lagging_route(const struct route_snapshot *route, struct buf *lines)
{
    buf_printf(lines, "%s lags by %" PRId64 " s, which is over max_lag: ", route->label, route->core.lag.ms / 1000);
    switch (route->core.lag.cause) {
    case LAG_WRITES:
        buf_printf(lines, "cache \"%s\" has yet to acknowledge its writes; check that server, and the link to it\n",
                   route->cache->name);
        break;
    case LAG_QUERIES:
        add_line(lines, "its keys are waiting for its query; make that faster, or raise query_connections");
        break;
    case LAG_LOOKUPS:
        add_line(lines, "its changes are waiting for lookups; give those an index, or raise query_connections");
        break;
    case LAG_RESYNC:
        buf_printf(lines,
                   "a resync has yet to end (%s); it starts after fill_window and the readers' lag, and if it is "
                   "merely slow, raise sweep_rate\n",
                   route->core.resync_cause);
        break;
    case LAG_NONE:
    case LAG_STREAM:
        abort();
    }
}

static bool shares_rule_name(const struct route_snapshot *route, const struct route_snapshot *const *others,
                             size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (route == others[i] || (route->name && others[i]->name && strcmp(route->name, others[i]->name) == 0))
            return true;
    return false;
}

/* Names the worst route of each of the rules that lag most. The tenants of a table pattern count as one rule. */
static void add_lagging_rules(const struct status *status, struct buf *lines)
{
    const struct route_snapshot *named[MAX_LAGGING_RULES];
    for (size_t count = 0;; count++) {
        const struct route_snapshot *worst = NULL;
        for (size_t i = 0; i < status->route_count; i++) {
            const struct route_snapshot *route = &status->routes[i];
            if (lags_by_itself(status, route) && (!worst || route->core.lag.ms > worst->core.lag.ms) &&
                !shares_rule_name(route, named, count))
                worst = route;
        }
        if (!worst)
            return;
        if (count == MAX_LAGGING_RULES) {
            add_line(lines, "more rules are over max_lag: stoker status lists them");
            return;
        }
        add_lagging_route(worst, lines);
        named[count] = worst;
    }
}

static void add_cache_problems(const struct status *status, struct buf *lines)
{
    for (size_t i = 0; i < status->cache_count; i++) {
        const struct cache_snapshot *cache = &status->caches[i];
        if (cache->problem[0])
            buf_printf(lines, "cache \"%s\" is %s: %s\n", cache->name, cache->up ? "failing" : "down", cache->problem);
        else if (!cache->up)
            buf_printf(lines, "cache \"%s\": connecting to %s\n", cache->name, cache->server);
    }
}

/* Why sweeps, and with `of_prefills` prefills too, are failing. A cache that is down has its own line instead. */
static void add_read_problems(const struct status *status, bool of_prefills, struct buf *lines)
{
    const char *last = ""; /* the routes of one server may share a problem */
    for (size_t i = 0, count = 0; i < status->route_count && count < MAX_READ_PROBLEMS; i++) {
        const struct route_snapshot *route = &status->routes[i];
        bool counts =
            route->core.state == ROUTE_HELD || (route->cache->up && (of_prefills || route->core.needs_resync));
        if (counts && route->core.problem[0] && strcmp(route->core.problem, last) != 0) {
            last = route->core.problem;
            add_line(lines, last);
            count++;
        }
    }
}

static void add_rule_problems(const struct status *status, struct buf *lines)
{
    for (size_t i = 0; i < status->route_count; i++) {
        const struct route_snapshot *route = &status->routes[i];
        if (route->is_first_of_rule)
            add_line(lines, route->rule_problem);
        if (route->core.state == ROUTE_HELD)
            buf_printf(lines, "%s is new, and changes no key until it is clear that the keys there are its own\n",
                       route->label);
        else if (route->core.unreached_keys)
            buf_printf(lines,
                       "%s: a resync left %" PRIu64 " keys that have ':' in a text field; set colons = true if "
                       "no other keys start the same way, or use |urlencode, or delete them and run stoker resync\n",
                       route->label, route->core.unreached_keys);
    }
}

static void add_losses(const struct status *status, struct buf *lines)
{
    for (size_t i = 0; i < status->route_count; i++) {
        const struct route_snapshot *route = &status->routes[i];
        if (route->core.needs_flush)
            buf_printf(lines, "%s %s, so keys may be stale: flush that cache, then run stoker flushed --cache %s\n",
                       route->label,
                       route->is_outbox ? "has lost entries" : "may have lost rows, whose keys cannot be listed",
                       route->cache->name);
    }
    if (status->needs_replay)
        add_line(lines, "a cache has missed outbox entries, which will be replayed from the checkpoint");
}

void health_problems(const struct status *status, struct buf *lines)
{
    if (status->is_deposed)
        add_line(lines, "stoker has lost the lock, and is deleting the keys that it had in flight");
    if (status->is_standing_by && status->lock_problem[0])
        buf_printf(lines, "cannot ask for the lock: %s\n", status->lock_problem);
    if (status->is_deposed || status->is_standing_by)
        return;
    buf_add_text(lines, status->sync_problem);
    if (status->has_source)
        add_source_problems(status, lines);
    add_cache_problems(status, lines);
    add_read_problems(status, true, lines);
    add_rule_problems(status, lines);
    add_losses(status, lines);
    add_line(lines, status->core.save_problem);
    add_line(lines, status->core.spill_problem);
    add_lagging_rules(status, lines);
}

/* A rule that has never met its table has no keys that a resync could find. */
static bool awaits_resync(const struct status *status, const struct route_snapshot *route)
{
    return route->core.needs_resync && (route->core.has_pattern || !status->has_definitions);
}

static void add_pending_resync(const struct route_snapshot *route, struct buf *lines)
{
    buf_printf(lines, "%s needs a resync: %s\n", route->label, route->core.resync_cause);
}

static void add_unacknowledged_resyncs(const struct status *status, struct buf *lines)
{
    for (size_t i = 0; i < status->cache_count; i++)
        if (status->caches[i].awaits_resync_acks)
            buf_printf(lines, "%s has yet to acknowledge a resync\n", status->caches[i].server);
}

void health_waits(const struct status *status, struct buf *lines)
{
    if (status->is_standing_by)
        buf_printf(lines, "standing by for the lock \"%s\"\n", status->lock_name);
    if (status->core.is_catching_up)
        add_line(lines, "catching up with the binlog");
    if (status->has_stale_definitions)
        add_line(lines, "reading a table's definition");
    for (size_t i = 0; i < status->route_count; i++) {
        const struct route_snapshot *route = &status->routes[i];
        const struct prefill_status *prefill = &route->core.prefill;
        if (awaits_resync(status, route))
            add_pending_resync(route, lines);
        else if (route->core.is_hidden)
            buf_printf(lines, "%s has restored keys that wait for the binlog\n", route->label);
        else if (prefill->is_urgent && (prefill->is_pending || prefill->has_begun))
            buf_printf(lines, "%s is being prefilled\n", route->label);
        else if (route->is_prefilled && route->core.lacks_keys)
            buf_printf(lines, "%s lacks keys whose query fails, or that are still to be read again\n", route->label);
    }
    add_unacknowledged_resyncs(status, lines);
}

void health_stale_reasons(const struct status *status, struct buf *lines)
{
    if (!status->is_streaming && !status->is_switching) {
        health_problems(status, lines);
        health_waits(status, lines);
        return;
    }
    add_cache_problems(status, lines);
    add_read_problems(status, false, lines);
    add_losses(status, lines);
    for (size_t i = 0; i < status->route_count; i++)
        if (awaits_resync(status, &status->routes[i]))
            add_pending_resync(&status->routes[i], lines);
    add_unacknowledged_resyncs(status, lines);
}
