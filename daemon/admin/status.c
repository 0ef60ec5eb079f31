/* The JSON of /status. docs/monitoring.md describes its members. */
#include "admin/pages.h"
#include "base/json.h"
#include "base/printable.h"
#include "engine/health.h"

/* A byte that is not UTF-8 is written as in the log and in the labels of metrics. */
static void add_text(struct buf *out, const char *name, const char *text)
{
    struct buf valid = {0};
    printable_utf8(&valid, slice_of(text));
    json_bytes(out, name, buf_slice(&valid));
    buf_free(&valid);
}

/* Frees the lines. */
static void add_lines(struct buf *out, const char *name, struct buf *lines)
{
    json_begin_array(out, name);
    for (char *rest = (char *)buf_text(lines), *line; (line = strtok_r(NULL, "\n", &rest));)
        add_text(out, NULL, line);
    json_end_array(out);
    buf_free(lines);
}

static void add_lag(struct buf *out, struct lag lag)
{
    json_seconds(out, "lag_seconds", lag.ms);
    json_text(out, "lag_cause", LAG_CAUSE_NAMES[lag.cause]);
}

static void add_health(struct buf *out, const struct status *status)
{
    struct buf problems = {0}, waits = {0}, warnings = {0};
    health_problems(status, &problems);
    health_waits(status, &waits);
    buf_add_text(&warnings, status->warnings);
    json_flag(out, "healthy", !problems.size);
    json_flag(out, "ready", !problems.size && !waits.size);
    add_lines(out, "problems", &problems);
    add_lines(out, "waiting_for", &waits);
    add_lines(out, "warnings", &warnings);
}

static void add_position(struct buf *out, const char *name, const struct position *position)
{
    struct buf gtids = {0};
    if (position->has_gtids)
        gtid_set_format(&position->gtids, &gtids);
    json_begin_object(out, name);
    json_number(out, "offset", position->at.offset);
    add_text(out, "file", position->file);
    json_bytes(out, "gtids", buf_slice(&gtids));
    json_end_object(out);
    buf_free(&gtids);
}

static void add_activity(struct buf *out, const struct route_status *route)
{
    json_number(out, "changes", route->changes);
    json_number(out, "writes", route->writes);
    if (route->changes)
        json_seconds(out, "seconds_since_change", route->idle_ms);
    if (!route->counts_deletes)
        return;
    json_begin_object(out, "deletes");
    json_number(out, "sampled", route->sampled_deletes);
    json_number(out, "found", route->found_deletes);
    json_flag(out, "unmatched", route->is_unmatched);
    json_end_object(out);
}

/* The members that only some kinds of rule have. */
static void add_features(struct buf *out, const struct route_snapshot *route)
{
    const struct route_status *core = &route->core;
    if (route->has_query) {
        json_number(out, "reads", core->reads);
        json_number(out, "failed_reads", core->failed_reads);
    }
    if (route->reads_through) {
        json_begin_object(out, "read_through");
        json_number(out, "reads", route->through.reads);
        json_number(out, "shared", route->through.shared);
        json_number(out, "failures", route->through.failures);
        json_end_object(out);
    }
    if (route->has_owns)
        json_number(out, "disowned_keys", core->disowned_keys);
    if (route->is_prefilled) {
        json_begin_object(out, "prefill");
        json_number(out, "rows", core->prefill.rows);
        json_number(out, "rows_per_second", core->prefill.rows_per_second);
        json_number(out, "seconds_left", core->prefill.seconds_left);
        json_flag(out, "begun", core->prefill.has_begun);
        json_end_object(out);
    }
}

static void add_route(struct buf *out, const struct route_snapshot *route)
{
    const struct route_status *core = &route->core;
    json_begin_object(out, NULL);
    add_text(out, "name", route->name);
    add_text(out, "key", route->key);
    add_text(out, "cache", route->cache->name);
    add_text(out, "server", route->cache->server);
    add_text(out, "state", RULE_STATE_NAMES[route->state]);
    add_text(out, "cause", core->resync_cause);
    add_lag(out, core->lag);
    json_number(out, "queued_writes", core->queued_writes);
    json_number(out, "queued_bytes", core->queued_bytes);
    json_number(out, "cold_keys", core->cold_keys);
    json_number(out, "resyncs", core->resyncs);
    json_number(out, "skipped_keys", core->skipped_keys);
    add_activity(out, core);
    add_features(out, route);
    json_end_object(out);
}

static void add_store(struct buf *out, struct store_totals store)
{
    json_begin_object(out, "store");
    json_number(out, "hits", store.hits);
    json_number(out, "misses", store.misses);
    json_number(out, "items", store.items);
    json_number(out, "bytes", store.bytes);
    json_number(out, "limit_bytes", store.memory);
    json_number(out, "evictions", store.evictions);
    json_end_object(out);
}

static void add_cache(struct buf *out, const struct cache_snapshot *cache)
{
    json_begin_object(out, NULL);
    add_text(out, "name", cache->name);
    add_text(out, "server", cache->server);
    json_flag(out, "up", cache->up);
    json_number(out, "refused", cache->refused);
    json_number(out, "writes", cache->writes);
    json_number(out, "backlog", cache->backlog_writes);
    add_text(out, "problem", cache->problem);
    if (cache->prefix)
        add_text(out, "prefix", cache->prefix);
    if (cache->has_store)
        add_store(out, cache->store);
    json_end_object(out);
}

static void add_source(struct buf *out, const struct status *status)
{
    const struct core_status *core = &status->core;
    add_lag(out, core->lag);
    json_seconds(out, "lag_limit_seconds", status->lag_limit_ms);
    json_begin_object(out, "source");
    add_text(out, "address", status->source_address);
    json_flag(out, "streaming", status->is_streaming);
    json_seconds(out, "lag_seconds", core->lag.ms);
    json_end_object(out);
    add_position(out, "applied", core->applied);
    add_position(out, "checkpoint", core->saved);
}

static void add_passes(struct buf *out, const struct status *status)
{
    const struct core_status *core = &status->core;
    json_begin_object(out, "ledger");
    json_number(out, "entries", core->ledger_entries);
    json_number(out, "bytes", core->ledger_bytes);
    json_number(out, "limit_bytes", (uint64_t)status->ledger_limit_bytes);
    json_end_object(out);
    json_begin_object(out, "late_pass");
    json_number(out, "entries", core->late_entries);
    json_number(out, "passes", core->totals->late_passes);
    json_number(out, "repairs", core->totals->late_repairs);
    json_end_object(out);
    json_number(out, "spilled_bytes", core->spilled_bytes);
    json_number(out, "rows", status->rows);
    json_number(out, "effects", core->totals->first_passes);
    json_number(out, "second_passes", core->totals->second_passes);
}

static void add_audit(struct buf *out, const struct core_status *core)
{
    json_begin_object(out, "audit");
    json_number(out, "checked", core->totals->audit_checked);
    json_number(out, "consistent", core->totals->audit_consistent);
    json_name(out, "recent_ratio");
    buf_printf(out, "%.6f", core->audit_ratio);
    json_number(out, "rowless", core->totals->audit_rowless);
    add_text(out, "finding", core->audit_finding);
    json_end_object(out);
}

bool page_status(const struct status *status, struct buf *out)
{
    json_begin_object(out, NULL);
    json_text(out, "version", STOKER_VERSION);
    add_health(out, status);
    json_number(out, "uptime_seconds", (uint64_t)(status->now_ms - status->histories.started_ms) / 1000);
    json_flag(out, "has_source", status->has_source);
    json_flag(out, "standing_by", status->is_standing_by);
    json_flag(out, "sync_active", status->is_sync_active);
    add_source(out, status);
    add_passes(out, status);
    json_begin_array(out, "rules");
    for (size_t i = 0; i < status->route_count; i++)
        if (status->routes[i].name)
            add_route(out, &status->routes[i]);
    json_end_array(out);
    json_begin_array(out, "caches");
    for (size_t i = 0; i < status->cache_count; i++)
        add_cache(out, &status->caches[i]);
    json_end_array(out);
    add_audit(out, &status->core);
    buf_add_text(out, "}\n");
    return true;
}
