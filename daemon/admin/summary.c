/* The pages that only commands ask for: the text of `stoker status`, and the progress of prefills. */
#include "admin/pages.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/printable.h"
#include "engine/health.h"

enum { MIN_SHOWN_LAG_MS = 1000 }; /* of a rule */

/* Frees the lines. */
static void add_indented(struct buf *out, const char *label, struct buf *lines)
{
    for (char *rest = (char *)buf_text(lines), *line; (line = strtok_r(NULL, "\n", &rest));)
        buf_printf(out, "  %s%s\n", label, line);
    buf_free(lines);
}

static bool add_health(const struct status *status, struct buf *out)
{
    struct buf problems = {0}, waits = {0}, warnings = {0};
    health_problems(status, &problems);
    health_waits(status, &waits);
    bool healthy = problems.size == 0;
    buf_printf(out, "stoker " STOKER_VERSION " is %s\n",
               !healthy     ? "UNHEALTHY"
               : waits.size ? "healthy, but not ready"
                            : "healthy and ready");
    add_indented(out, "", &problems);
    add_indented(out, "", &waits);
    buf_add_text(&warnings, status->warnings);
    add_indented(out, "warning: ", &warnings);
    if (status->reload_problem[0])
        buf_printf(out, "  the last reload failed: %s\n", status->reload_problem);
    return healthy;
}

static void add_stream(const struct status *status, struct buf *out)
{
    const struct core_totals *totals = status->core.totals;
    const struct position *applied = status->core.applied;
    buf_printf(out, "\nsource   %s, %s, %.1f s behind%s\n", status->source_address,
               status->is_streaming ? "streaming" : "not streaming", (double)status->core.lag.ms / 1000,
               status->is_sync_active ? "; commits wait for the caches" : "");
    buf_printf(out, "applied  %s:%" PRIu64, applied->file, applied->at.offset);
    if (applied->has_gtids && applied->gtids.count > 0) {
        buf_add_text(out, ", GTIDs ");
        gtid_set_format(&applied->gtids, out);
    }
    buf_printf(out,
               "\nchanges  rows read: %" PRIu64 "; keys changed: %" PRIu64 "; awaiting a second pass: %" PRIu64 "\n",
               status->rows, totals->first_passes, status->core.ledger_entries);
    buf_printf(out, "audit    %" PRIu64 " of %" PRIu64 " keys were right", totals->audit_consistent,
               totals->audit_checked);
    if (totals->audit_rowless)
        buf_printf(out, "; %" PRIu64 " more had no row, and may be cached misses", totals->audit_rowless);
    if (status->core.audit_finding[0])
        buf_printf(out, "\n         latest: %s", status->core.audit_finding);
    buf_add_char(out, '\n');
}

/* The servers of a pool follow each other, and have one prefix. */
static void add_prefixes(const struct status *status, struct buf *out)
{
    for (size_t i = 0; i < status->cache_count; i++) {
        const struct cache_snapshot *cache = &status->caches[i];
        if (cache->prefix && (i == 0 || strcmp(cache->name, cache[-1].name) != 0))
            buf_printf(out, "prefix   %s in cache \"%s\"\n", cache->prefix[0] ? cache->prefix : "none yet",
                       cache->name);
    }
}

struct widths {
    int name, key, server;
};

static void add_activity(const struct route_status *route, struct buf *out)
{
    int64_t seconds = route->idle_ms / 1000, unit = seconds < 120 ? 1 : seconds < 7200 ? 60 : 3600;
    char last[32] = "-", found[48] = "-";
    if (route->changes)
        snprintf(last, sizeof last, "%" PRId64 " %s ago", seconds / unit, unit == 1 ? "s" : unit == 60 ? "min" : "h");
    if (route->counts_deletes && route->sampled_deletes)
        snprintf(found, sizeof found, "%" PRIu64 " of %" PRIu64, route->found_deletes, route->sampled_deletes);
    buf_printf(out, "%9" PRIu64 "  %9" PRIu64 "  %11s  %13s", route->changes, route->writes, last, found);
}

static void add_route(const struct route_snapshot *route, struct widths widths, struct buf *out)
{
    const struct route_status *core = &route->core;
    buf_printf(out, "%-*s  %-*s  %-*s  ", widths.name, route->name, widths.key, route->key, widths.server,
               route->cache->server);
    add_activity(core, out);
    buf_printf(out, "  %7" PRIu64 "  %s", core->resyncs,
               route->cache->up ? RULE_STATE_NAMES[route->state] : "cache down");
    if (core->prefill.has_begun)
        buf_printf(out, ": %" PRIu64 " rows, about %" PRIu64 " s left", core->prefill.rows, core->prefill.seconds_left);
    if (route->reads_through)
        buf_printf(out, "; %" PRIu64 " keys read through, %" PRIu64 " waits shared, %" PRIu64 " failed",
                   route->through.reads, route->through.shared, route->through.failures);
    if (core->lag.ms >= MIN_SHOWN_LAG_MS)
        buf_printf(out, "; %.1f s behind (%s)", (double)core->lag.ms / 1000, LAG_CAUSE_NAMES[core->lag.cause]);
    buf_add_char(out, '\n');
}

static void add_routes(const struct status *status, struct buf *out)
{
    const struct route_snapshot *end = status->routes + status->route_count;
    struct widths widths = {column_width(0, "rule"), column_width(0, "key"), column_width(0, "cache")};
    for (const struct route_snapshot *route = status->routes; route < end; route++)
        if (route->name)
            widths = (struct widths){column_width(widths.name, route->name), column_width(widths.key, route->key),
                                     column_width(widths.server, route->cache->server)};
    buf_printf(out, "\n%-*s  %-*s  %-*s    changes     writes  last change  deletes found  resyncs  state\n",
               widths.name, "rule", widths.key, "key", widths.server, "cache");
    for (const struct route_snapshot *route = status->routes; route < end; route++)
        if (route->name)
            add_route(route, widths, out);
}

bool page_summary(const struct status *status, struct buf *out)
{
    bool healthy = add_health(status, out);
    if (status->route_count > 0) {
        add_stream(status, out);
        add_prefixes(status, out);
        add_routes(status, out);
    }
    return healthy;
}

/* The table's size is an estimate, so a prefill may read more rows than that. */
static uint64_t rows_done(const struct route_status *route, uint64_t table_rows)
{
    const struct prefill_status *prefill = &route->prefill;
    if (!route->needs_resync && !(prefill->is_urgent && (prefill->is_pending || prefill->has_begun)))
        return table_rows;
    return !prefill->has_begun ? 0 : prefill->rows < table_rows ? prefill->rows : table_rows;
}

bool page_progress(const struct status *status, struct buf *out)
{
    uint64_t done = 0, total = 0;
    struct buf reasons = {0};
    for (size_t i = 0; i < status->route_count; i++) {
        const struct route_status *route = &status->routes[i].core;
        uint64_t rows = route->prefill.estimated_rows;
        total += rows;
        done += rows_done(route, rows);
    }
    bool ready = page_readiness(status, &reasons);
    buf_printf(out, "%" PRIu64 " %" PRIu64 "\n%s", done, total, buf_text(&reasons));
    buf_free(&reasons);
    return ready;
}
