#include "admin/pages.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/overflow.h"
#include "engine/health.h"

static void add_indented(struct buf *out, const char *label, struct buf *lines)
{
    for (char *rest = (char *)buf_text(lines), *line; (line = strtok_r(NULL, "\n", &rest));)
        buf_printf(out, "  %s%s\n", label, line);
    buf_free(lines);
}

static bool add_verdict(const struct engine *engine, struct buf *out)
{
    struct buf problems = {0}, waits = {0}, warnings = {0};
    health_problems(engine, &problems);
    health_waits(engine, &waits);
    bool healthy = problems.size == 0;
    buf_printf(out, "stoker " STOKER_VERSION " is %s\n",
               !healthy     ? "UNHEALTHY"
               : waits.size ? "healthy, but not ready"
                            : "healthy and ready");
    add_indented(out, "", &problems);
    add_indented(out, "", &waits);
    overflow_warnings(&engine->routes, &warnings);
    add_indented(out, "warning: ", &warnings);
    if (engine->reloader->problem.text[0])
        buf_printf(out, "  the last reload failed: %s\n", engine->reloader->problem.text);
    return healthy;
}

static void add_stream(const struct engine *engine, struct buf *out)
{
    const struct position *applied = &engine->progress.applied;
    buf_printf(out, "\nsource   %s, %s, %.1f s behind%s\n", engine->feed.server.login.address.text,
               engine->feed.streaming ? "streaming" : "not streaming",
               (double)timeline_lag_ms(&engine->timeline, clock_ms()) / 1000,
               sync_is_active(&engine->sync) ? "; commits wait for the caches" : "");
    buf_printf(out, "applied  %s:%" PRIu64 "%s", applied->file, applied->at.offset,
               applied->has_gtids ? ", GTIDs " : "");
    if (applied->has_gtids)
        gtid_set_format(&applied->gtids, out);
    buf_printf(out, "\nchanges  %" PRIu64 " rows, %" PRIu64 " effects; %zu keys await a second pass\n",
               engine->follower.changes.row_count, engine->dispatch.first_passes, engine->dispatch.ledger.count);
    buf_printf(out, "audit    %" PRIu64 " of %" PRIu64 " keys were right\n", engine->auditor.total.consistent,
               engine->auditor.total.checked);
}

struct widths {
    int name, key, server;
};

static int wider(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void add_route(const struct engine *engine, uint32_t index, struct widths widths, struct buf *out)
{
    const struct route *route = &engine->routes.at[index];
    const struct cache *cache = engine->routes.targets[route->target].cache;
    struct prefill_progress progress = prefill_progress(&engine->crew, index);
    buf_printf(out, "%-*s  %-*s  %-*s  %7" PRIu64 "  %s", widths.name, route->rule->config->name, widths.key,
               route->rule->config->key, widths.server, cache->address->text, route->sweep.paid,
               cache->up ? health_of_route(engine, route) : "cache down");
    if (route->prefill.begun)
        buf_printf(out, ": %" PRIu64 " rows, about %" PRIu64 " s left", progress.rows, progress.seconds_left);
    buf_add_char(out, '\n');
}

static void add_routes(const struct engine *engine, struct buf *out)
{
    const struct routes *routes = &engine->routes;
    struct widths widths = {wider(0, "rule"), wider(0, "key"), wider(0, "cache")};
    for (const struct route *route = routes->at; route < routes->at + routes->count; route++)
        if (route->rule)
            widths = (struct widths){wider(widths.name, route->rule->config->name),
                                     wider(widths.key, route->rule->config->key),
                                     wider(widths.server, routes->targets[route->target].cache->address->text)};
    buf_printf(out, "\n%-*s  %-*s  %-*s  resyncs  state\n", widths.name, "rule", widths.key, "key", widths.server,
               "cache");
    for (uint32_t i = 0; i < routes->count; i++)
        if (routes->at[i].rule)
            add_route(engine, i, widths, out);
}

bool page_summary(const struct engine *engine, struct buf *out)
{
    bool healthy = add_verdict(engine, out);
    if (engine->routes.count > 0) {
        add_stream(engine, out);
        add_routes(engine, out);
    }
    return healthy;
}

bool page_progress(const struct engine *engine, struct buf *out)
{
    uint64_t done = 0, total = 0;
    struct buf reasons = {0};
    for (uint32_t i = 0; i < engine->routes.count; i++) {
        const struct route *route = &engine->routes.at[i];
        const struct plan *plan = route_is_prefilled(route) ? crew_plan(&engine->crew, i) : NULL;
        uint64_t rows = plan ? plan->table->estimated_rows : 0;
        bool is_done = !route_owes_sweep(route) && !route_owes_prefill(route);
        total += rows;
        done += is_done ? rows : !route->prefill.begun ? 0 : route->prefill.rows < rows ? route->prefill.rows : rows;
    }
    bool ready = page_readiness(engine, &reasons);
    buf_printf(out, "%" PRIu64 " %" PRIu64 "\n%s", done, total, buf_text(&reasons));
    buf_free(&reasons);
    return ready;
}
