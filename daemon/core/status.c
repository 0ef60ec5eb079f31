#include "core/status.h"

#include "core/audit.h"
#include "core/prefill_size.h"
#include "core/prefills.h"
#include "core/queries.h"
#include "core/resyncs.h"
#include "core/routes.h"
#include "core/unmatched.h"
#include "core/warmup.h"
#include "core/writes.h"

enum { SPILL_PROBLEM_SHOWN_MS = 10000 };

static void consider(const struct core *core, struct lag *lag, int64_t since_ms, enum lag_cause cause)
{
    if (since_ms != NOT_STALE && core->now_ms - since_ms > lag->ms)
        *lag = (struct lag){core->now_ms - since_ms, cause};
}

/* Among equals the stream is named last, as the others may be what holds it up. */
static struct lag lag_of(const struct core *core, const struct route *route)
{
    struct lag lag = {0};
    int64_t stream_ms = timeline_lag_ms(&core->timeline, core->now_ms);
    consider(core, &lag, earlier(route->resync.pending.since_ms, route->resync.running.since_ms), LAG_RESYNC);
    consider(core, &lag, route->prefill.since_ms, LAG_RESYNC);
    consider(core, &lag, writes_since_ms(route), LAG_WRITES);
    if (!route->rule)
        return lag;
    consider(core, &lag, rounds_since_ms(core->rules[route->rule->index].lookups), LAG_LOOKUPS);
    consider(core, &lag, rounds_since_ms(core->rules[route->rule->index].queries), LAG_QUERIES);
    return stream_ms > lag.ms ? (struct lag){stream_ms, LAG_STREAM} : lag;
}

static const char *problem_of(const struct route *route)
{
    if (route->state == ROUTE_HELD || route->claim.state == CLAIM_FAILED)
        return route->target->claim_problem.text;
    return route->sweep_problem ? route->sweep_problem : route->prefill_problem ? route->prefill_problem : "";
}

struct route_status core_route_status(const struct core *core, struct route_id id)
{
    const struct route *route = core->routes[id.index];
    const struct rule_state *rule = route->rule ? &core->rules[route->rule->index] : &(struct rule_state){0};
    const struct warmup *warmup = &route->warmup;
    return (struct route_status){
        .rule = route->rule,
        .target = route->target->index,
        .state = route->state,
        .has_pattern = route->pattern != NULL,
        .needs_resync = route_needs_resync(route),
        .is_hidden = route->is_hidden,
        .needs_flush = route_needs_flush(route),
        .awaits_resync_acks = !writes_done(route, route->resync.done_ticket) || route->writes.announces,
        .resync_cause = route->resync.has_cause ? resync_cause_text(&route->resync.cause) : "",
        .problem = problem_of(route),
        .lag = lag_of(core, route),
        .resyncs = route->resync.count,
        .outbox_doubts = route->outbox_doubts,
        .skipped_keys = route->skipped_keys,
        .disowned_keys = route->disowned_keys,
        .unreached_keys = route->unreached,
        .queued_writes = spilling_queue_count(&route->writes.queue),
        .queued_bytes = writes_queued_bytes(route),
        .cold_keys = spilling_queue_count(&warmup->cold) + warmup->failed.count,
        .lacks_keys = warmup->backoff.pause_ms || warmup_is_slow(core, route),
        .reads = rule->reads,
        .failed_reads = rule->failed_reads,
        .changes = route->activity.changes,
        .writes = route->activity.writes,
        .idle_ms = core->now_ms - route->activity.changed_ms,
        .counts_deletes = route_only_deletes(route) && !route->target->cache->hides_misses,
        .sampled_deletes = route->activity.sampled_deletes,
        .found_deletes = route->activity.found_deletes,
        .is_unmatched = route->evidence && route->evidence->complaint,
        .prefill = prefill_status(core, route),
    };
}

struct core_status core_status(const struct core *core)
{
    const struct progress *progress = &core->progress;
    bool spill_has_failed = core->spill_failed_ms && core->now_ms < core->spill_failed_ms + SPILL_PROBLEM_SHOWN_MS;
    struct core_status status = {
        .applied = &progress->applied,
        .saved = &progress->saved,
        .is_catching_up = offset_before(progress->applied.at, core->timeline.backlog_end),
        .stream_lag_ms = timeline_lag_ms(&core->timeline, core->now_ms),
        .stuck_fence = timeline_stuck_fence(&core->timeline, core->now_ms),
        .save_problem = progress->problem.text,
        .spill_problem = spill_has_failed ? core->spills.problem.text : "",
        .route_count = core->route_count,
        .target_count = core->target_count,
        .ledger_entries = core->ledger.count,
        .ledger_bytes = core->ledger.bytes,
        .spilled_bytes = spill_store_bytes(&core->spills),
        .audit_ratio = audit_ratio(&core->audit),
        .audit_finding = core->audit.finding ? core->audit.finding : "",
        .totals = &core->totals,
    };
    status.lag = (struct lag){status.stream_lag_ms, status.stream_lag_ms ? LAG_STREAM : LAG_NONE};
    FOR_EACH_ROUTE (route, core) {
        struct lag lag = lag_of(core, route);
        status.lag = lag.ms >= status.lag.ms && lag.ms ? lag : status.lag;
        status.late_entries += route->logs[LOG_LATE].entries.count;
    }
    return status;
}

void core_add_warnings(const struct core *core, struct buf *lines)
{
    prefill_size_add_warnings(core, lines);
    unmatched_add_warnings(core, lines);
}

const struct cache *core_cache(const struct core *core, size_t target)
{
    return core->targets[target].cache;
}

const struct position *core_applied(const struct core *core)
{
    return &core->progress.applied;
}

const struct core_totals *core_totals(const struct core *core)
{
    return &core->totals;
}

bool core_rule_needs_resync(const struct core *core, struct rule_id rule)
{
    if (rule.index >= core->rule_count)
        return true;
    FOR_ROUTES_OF (route, core, &core->rules[rule.index])
        if (route_needs_resync(route))
            return true;
    return false;
}

int64_t core_take_worst_latency_us(struct core *core)
{
    int64_t latency_us = core->worst_latency_us;
    core->worst_latency_us = 0;
    return latency_us;
}

struct route_label core_route_label(const struct core *core, struct route_id route)
{
    return route_label(core->routes[route.index]);
}
