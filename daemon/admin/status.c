#include <inttypes.h>

#include "admin/pages.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/printable.h"
#include "core/overflow.h"
#include "engine/health.h"
#include "store/store.h"

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

/* `before` is the JSON up to the value. */
static void add_text(struct buf *out, const char *before, const char *text)
{
    struct buf valid = {0};
    printable_utf8(&valid, slice_of(text));
    buf_add_text(out, before);
    encode_json(out, buf_slice(&valid));
    buf_free(&valid);
}

static void add_lines(struct buf *out, const char *before, struct buf *lines)
{
    const char *comma = "";
    buf_printf(out, "%s[", before);
    for (char *rest = (char *)buf_text(lines), *line; (line = strtok_r(NULL, "\n", &rest)); comma = ",")
        add_text(out, comma, line);
    buf_add_char(out, ']');
}

static void add_verdicts(const struct engine *engine, struct buf *out)
{
    struct buf problems = {0}, waits = {0}, warnings = {0};
    health_problems(engine, &problems);
    health_waits(engine, &waits);
    buf_printf(out, "\"healthy\":%s,\"ready\":%s", boolean(!problems.size), boolean(!problems.size && !waits.size));
    add_lines(out, ",\"problems\":", &problems);
    add_lines(out, ",\"waiting_for\":", &waits);
    overflow_warnings(&engine->routes, &warnings);
    add_lines(out, ",\"warnings\":", &warnings);
    buf_free(&warnings);
    buf_free(&problems);
    buf_free(&waits);
}

static void add_position(struct buf *out, const char *name, const struct position *position)
{
    struct buf gtids = {0};
    if (position->has_gtids)
        gtid_set_format(&position->gtids, &gtids);
    buf_printf(out, ",\"%s\":{\"offset\":%" PRIu64, name, position->at.offset);
    add_text(out, ",\"file\":", position->file);
    add_text(out, ",\"gtids\":", buf_text(&gtids));
    buf_add_char(out, '}');
    buf_free(&gtids);
}

static void add_prefill(const struct engine *engine, uint32_t index, struct buf *out)
{
    struct prefill_progress progress = prefill_progress(&engine->crew, index);
    buf_printf(out, ",\"prefill\":{\"rows\":%" PRIu64 ",\"rows_per_second\":%" PRIu64 ",\"seconds_left\":%" PRIu64,
               progress.rows, progress.rows_per_second, progress.seconds_left);
    buf_printf(out, ",\"begun\":%s}", boolean(engine->routes.at[index].prefill.begun));
}

static void add_route(const struct engine *engine, uint32_t index, struct buf *out)
{
    const struct route *route = &engine->routes.at[index];
    const struct cache *cache = engine->routes.targets[route->target].cache;
    add_text(out, out->data[out->size - 1] == '[' ? "{\"name\":" : ",{\"name\":", route->rule->config->name);
    add_text(out, ",\"key\":", route->rule->config->key);
    add_text(out, ",\"cache\":", cache->config->name);
    add_text(out, ",\"server\":", cache->address->text);
    add_text(out, ",\"state\":", health_of_route(engine, route));
    add_text(out, ",\"cause\":", route->sweep.cause);
    buf_printf(out, ",\"resyncs\":%" PRIu64 ",\"skipped_keys\":%" PRIu64, route->sweep.paid, route->skipped_keys);
    const struct rounds *rounds = &engine->dispatch.rounds;
    const struct rule_rounds *own = route->rule->index < rounds->count ? rounds->at[route->rule->index] : NULL;
    if (route->rule->query.sql)
        buf_printf(out, ",\"reads\":%" PRIu64 ",\"failed_reads\":%" PRIu64, own ? own->reads : 0,
                   own ? own->failures : 0);
    if (route->rule->config->owns)
        buf_printf(out, ",\"disowned_keys\":%" PRIu64, route->disowned_keys);
    if (route_is_prefilled(route))
        add_prefill(engine, index, out);
    buf_add_char(out, '}');
}

static void add_store(struct buf *out, struct store_totals store)
{
    buf_printf(out, ",\"store\":{\"hits\":%" PRIu64 ",\"misses\":%" PRIu64 ",\"items\":%" PRIu64, store.hits,
               store.misses, store.items);
    buf_printf(out, ",\"bytes\":%" PRIu64 ",\"limit_bytes\":%" PRIu64 ",\"evictions\":%" PRIu64 "}", store.bytes,
               store.memory, store.evictions);
}

static void add_caches(const struct engine *engine, struct buf *out)
{
    buf_add_text(out, ",\"caches\":[");
    for (size_t i = 0; i < engine->routes.target_count; i++) {
        const struct cache *cache = engine->routes.targets[i].cache;
        add_text(out, i ? ",{\"name\":" : "{\"name\":", cache->config->name);
        add_text(out, ",\"server\":", cache->address->text);
        buf_printf(out, ",\"up\":%s,\"refused\":%" PRIu64, boolean(cache->up), cache->refused);
        buf_printf(out, ",\"writes\":%" PRIu64 ",\"backlog\":%" PRIu64, cache->sent, cache->sent - cache->acknowledged);
        add_text(out, ",\"problem\":", cache->problem.text);
        if (cache->store)
            add_store(out, store_totals(cache->store));
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

bool page_status(const struct engine *engine, struct buf *out)
{
    const struct dispatch *dispatch = &engine->dispatch;
    buf_add_text(out, "{\"version\":\"" STOKER_VERSION "\",");
    add_verdicts(engine, out);
    buf_printf(out, ",\"uptime_seconds\":%" PRId64 ",\"has_source\":%s",
               (clock_ms() - engine->routes.meters.started_ms) / 1000, boolean(engine_has_source(engine)));
    buf_printf(out, ",\"standing_by\":%s,\"sync_active\":%s", boolean(engine->standby.waiting),
               boolean(sync_is_active(&engine->sync)));
    add_text(out, ",\"source\":{\"address\":", engine->feed.server.login.address.text);
    buf_printf(out, ",\"streaming\":%s,\"lag_seconds\":%.3f}", boolean(engine->feed.streaming),
               (double)timeline_lag_ms(&engine->timeline, clock_ms()) / 1000);
    add_position(out, "applied", &engine->progress.applied);
    add_position(out, "checkpoint", &engine->progress.saved);
    buf_printf(out, ",\"ledger\":{\"entries\":%zu,\"bytes\":%zu,\"limit_bytes\":%" PRId64 "}", dispatch->ledger.count,
               dispatch->ledger.bytes, engine->config->ledger_memory);
    buf_printf(out, ",\"rows\":%" PRIu64 ",\"effects\":%" PRIu64 ",\"second_passes\":%" PRIu64,
               engine->follower.changes.row_count, dispatch->first_passes, dispatch->second_passes);
    buf_add_text(out, ",\"rules\":[");
    for (uint32_t i = 0; i < engine->routes.count; i++)
        if (engine->routes.at[i].rule)
            add_route(engine, i, out);
    buf_add_char(out, ']');
    add_caches(engine, out);
    buf_printf(out, ",\"audit\":{\"checked\":%" PRIu64 ",\"consistent\":%" PRIu64 ",\"recent_ratio\":%.6f}}\n",
               engine->auditor.total.checked, engine->auditor.total.consistent, auditor_ratio(&engine->auditor));
    return true;
}
