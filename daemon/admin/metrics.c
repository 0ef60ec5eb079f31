/* Every metric, each declared where its value is read. docs/monitoring.md lists them. */
#include "admin/exposition.h"
#include "admin/pages.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "engine/health.h"
#include "store/store.h"

static const char *const STATES[] = {"live", "prefilling", "owed", "sweeping", "broken"}; /* from best to worst */

/* Of all routes whose rules have one name: a rule's keys, tenants and cache servers. */
struct rule_totals {
    size_t state;
    uint64_t skipped, disowned, prefilled, reads, failed_reads;
    bool prefills, queries, owns;
};

static bool answers_yes(const struct engine *engine, page_fn *page)
{
    struct buf ignored = {0};
    bool yes = page(engine, &ignored);
    buf_free(&ignored);
    return yes;
}

static void add_daemon(struct exposition *page, const struct engine *engine)
{
    expose(page, "healthy", "1 if /healthz answers 200.", answers_yes(engine, page_health));
    expose(page, "ready", "1 if /readyz answers 200.", answers_yes(engine, page_readiness));
    expose(page, "standing_by", "1 while another daemon has the lock.", engine->standby.waiting);
    expose(page, "start_time_seconds", "When stoker started, in Unix time.", engine->routes.meters.started_unix);
    expose(page, "errors_total", "Errors reported to the log.", log_count(LOG_LEVEL_ERROR));
    expose(page, "warnings_total", "Warnings reported to the log.", log_count(LOG_LEVEL_WARNING));
    expose(page, "log_omitted_lines_total", "Lines that the log's rate limit left out.", log_count_omitted());
    exposition_label(page, "version", STOKER_VERSION);
    expose(page, "build_info", "1, with the version as a label.", 1);
    exposition_clear_labels(page);
}

static void add_stream(struct exposition *page, const struct engine *engine)
{
    const struct dispatch *dispatch = &engine->dispatch;
    const struct meters *meters = &engine->routes.meters;
    expose(page, "streaming", "1 while stoker is reading the binlog.", engine->feed.streaming);
    expose(page, "sync_active", "1 while commits wait for the caches.", sync_is_active(&engine->sync));
    expose(page, "lag_seconds", "How long the stream has been behind an end of the binlog.",
           (double)timeline_lag_ms(&engine->timeline, clock_ms()) / 1000);
    expose_histogram(page, "commit_to_cache_seconds",
                     "For commits with effects: the lag, plus the time until stoker saw every cache acknowledge them.",
                     METER_LATENCY_BOUNDS, METER_BOUNDS, meters->commits, meters->latency_sum);
    expose(page, "rows_total", "Rows of watched tables read from the binlog.", engine->follower.changes.row_count);
    expose(page, "effects_total", "First passes sent to cache servers.", dispatch->first_passes);
    expose(page, "second_passes_total", "Second passes sent to cache servers.", dispatch->second_passes);
    expose(page, "ledger_entries", "Keys that await a second pass.", dispatch->ledger.count);
    expose(page, "ledger_bytes", "Memory of the ledger.", dispatch->ledger.bytes);
    expose(page, "ledger_limit_bytes", "The ledger_memory option.", engine->config->ledger_memory);
}

static void add_repairs(struct exposition *page, const struct engine *engine)
{
    const struct routes *routes = &engine->routes;
    const struct auditor *auditor = &engine->auditor;
    uint64_t finished = 0, doubts = 0;
    for (size_t i = 0; i < routes->count; i++) {
        finished += routes->at[i].sweep.paid;
        doubts += routes->at[i].doubts;
    }
    for (size_t i = 0; i < METER_CAUSES; i++) {
        exposition_label(page, "cause", meters_cause_label(i));
        expose(page, "resyncs_total", "Resyncs that became owed, of one key template on one cache server each.",
               routes->meters.resyncs[i]);
        exposition_clear_labels(page);
    }
    expose(page, "resyncs_finished_total", "Resyncs whose sweep has ended.", finished);
    expose(page, "outbox_doubts_total", "Times that outbox entries may have been lost.", doubts);
    expose(page, "audit_checked_total", "Cached keys that the audit compared with their rows.", auditor->total.checked);
    expose(page, "audit_consistent_total", "Audited keys that were equal to their rows.", auditor->total.consistent);
    expose(page, "audit_consistent_ratio", "The share of equal keys in the last 30 audits.", auditor_ratio(auditor));
}

static void add_store(struct exposition *page, struct store_totals store)
{
    expose(page, "store_hits_total", "Reads of the embedded store that found their key.", store.hits);
    expose(page, "store_misses_total", "Reads of the embedded store that did not find their key.", store.misses);
    expose(page, "store_items", "Items in the embedded store.", store.items);
    expose(page, "store_bytes", "Memory of the embedded store's items.", store.bytes);
    expose(page, "store_limit_bytes", "The embedded store's memory option.", store.memory);
    expose(page, "store_evictions_total", "Items that the embedded store evicted for room.", store.evictions);
}

static void add_cache(struct exposition *page, const struct cache *cache)
{
    exposition_label(page, "cache", cache->config->name);
    exposition_label(page, "server", cache->address->text);
    expose(page, "cache_up", "1 while stoker is connected to the cache server.", cache->up);
    expose(page, "cache_failing", "1 while the cache server is down or fails writes.", cache->problem.text[0] != 0);
    expose(page, "cache_writes_total", "Writes of every kind sent to the cache server.", cache->sent);
    expose(page, "cache_backlog_writes", "Writes not yet acknowledged.", cache->sent - cache->acknowledged);
    expose(page, "cache_backlog_bytes", "Memory of the writes not yet acknowledged.", cache->backlog_size);
    expose(page, "refused_values_total", "Values that the cache refused, whose keys were deleted.", cache->refused);
    if (cache->store)
        add_store(page, store_totals(cache->store));
    exposition_clear_labels(page);
}

static void count_route(struct rule_totals *totals, const struct engine *engine, const struct route *route)
{
    const struct rule *rule = route->rule;
    const char *state = health_of_route(engine, route);
    for (size_t worse = totals->state + 1; worse < COUNT(STATES); worse++)
        if (strcmp(state, STATES[worse]) == 0)
            totals->state = worse;
    totals->skipped += route->skipped_keys;
    totals->disowned += route->disowned_keys;
    totals->prefilled += route->prefill.rows;
    totals->prefills = totals->prefills || route_is_prefilled(route);
    totals->queries = totals->queries || rule->query.sql;
    totals->owns = totals->owns || rule->config->owns;
    const struct rounds *rounds = &engine->dispatch.rounds;
    const struct rule_rounds *own = rule->index < rounds->count ? rounds->at[rule->index] : NULL;
    if (own && route == &engine->routes.at[engine->routes.spans[rule->index].first]) { /* its routes share reads */
        totals->reads += own->reads;
        totals->failed_reads += own->failures;
    }
}

static void add_rule(struct exposition *page, const char *name, const struct rule_totals *rule)
{
    exposition_label(page, "rule", name);
    expose(page, "skipped_keys_total", "Keys that a cache cannot hold.", rule->skipped);
    if (rule->owns)
        expose(page, "disowned_keys_total", "Changes left alone, as their keys are outside owns.", rule->disowned);
    if (rule->prefills)
        expose(page, "prefill_rows", "Rows of the current prefill, or else the last.", rule->prefilled);
    if (rule->queries) {
        expose(page, "query_reads_total", "Queries and lookups that were run.", rule->reads);
        expose(page, "query_failures_total", "Queries and lookups that failed.", rule->failed_reads);
    }
    size_t rule_label = page->labels.size;
    for (size_t i = 0; i < COUNT(STATES); i++, page->labels.size = rule_label) {
        exposition_label(page, "state", STATES[i]);
        expose(page, "rule_state", "1 for the worst state that the rule is in on any server.", i == rule->state);
    }
    exposition_clear_labels(page);
}

static int compare_names(const void *a, const void *b)
{
    const struct route *const *first = a, *const *second = b;
    return strcmp((*first)->rule->config->name, (*second)->rule->config->name);
}

static void add_rules(struct exposition *page, const struct engine *engine)
{
    const struct route **sorted = xcalloc(engine->routes.count + 1, sizeof *sorted);
    size_t count = 0;
    for (size_t i = 0; i < engine->routes.count; i++)
        if (engine->routes.at[i].rule)
            sorted[count++] = &engine->routes.at[i];
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct rule_totals totals = {0};
        while (end < count && compare_names(&sorted[first], &sorted[end]) == 0)
            count_route(&totals, engine, sorted[end++]);
        add_rule(page, sorted[first]->rule->config->name, &totals);
    }
    free(sorted);
}

bool page_metrics(const struct engine *engine, struct buf *out)
{
    struct exposition page = {0};
    add_daemon(&page, engine);
    if (engine_has_source(engine)) {
        add_stream(&page, engine);
        add_repairs(&page, engine);
    }
    for (size_t i = 0; i < engine->routes.target_count; i++)
        add_cache(&page, engine->routes.targets[i].cache);
    add_rules(&page, engine);
    exposition_finish(&page, out);
    return true;
}
