#include "cache/prefix/driver.h"

#include "base/alloc.h"
#include "base/log.h"
#include "cache/composite.h"
#include "cache/pipeline.h"
#include "cache/prefix/tracker.h"

/* Operations that wait, with no prefix yet. */
struct batch {
    struct buf ops;
    uint64_t first_number;
};

struct prefixed {
    struct cache cache;
    size_t server;
    struct cache *pipeline;
    struct batch asked, open; /* for which a round is under way; and the later ones */
    uint64_t round, doubts;
    struct buf key, overtaken;
    int64_t absence_log_ms, skip_log_ms;
};

static void sum_backlog(struct prefixed *p)
{
    p->cache.backlog_size = p->pipeline->backlog_size + p->asked.ops.size + p->open.ops.size;
}

static void send_op(struct cache *cache, const struct cache_op *op)
{
    struct prefixed *p = (struct prefixed *)cache;
    cache->sent++;
    if (p->open.ops.size == 0)
        p->open.first_number = cache->sent;
    cache_op_append(&p->open.ops, op);
    sum_backlog(p);
}

static void flush(struct cache *cache)
{
    struct prefixed *p = (struct prefixed *)cache;
    if (p->asked.ops.size == 0 && p->open.ops.size > 0) {
        struct batch empty = p->asked;
        p->asked = p->open;
        p->open = empty;
        p->round = prefix_tracker_ask(cache->prefixes, buf_slice(&p->asked.ops));
    }
    p->pipeline->driver->flush(p->pipeline);
    sum_backlog(p);
}

static void report_absence(struct prefixed *p, struct slice scope)
{
    const struct cache_config *config = p->cache.config;
    if (p->server > 0 || !log_due(&p->absence_log_ms))
        return;
    prefix_add_key_name(config->prefix_key, scope, &p->key);
    log_warn("cache \"%s\": the prefix key %s is absent, so there is nothing to delete; if the application is using "
             "this cache, correct prefix_key",
             config->name, buf_text(&p->key));
}

static void send_under_prefix(struct prefixed *p, struct cache_op op, uint64_t number)
{
    const struct cache_config *config = p->cache.config;
    struct slice scope = prefix_scope_of(config->prefix_key, op.key);
    struct prefix_value value = prefix_tracker_value(p->cache.prefixes, scope);
    buf_reset(&p->key);
    if (!value.text[0]) {
        report_absence(p, scope);
        if (op.is_sampled)
            cache_add_answer(&p->cache, op.route, false);
        return;
    }
    prefix_add(config->prefix_key, &value, &p->key);
    buf_add_slice(&p->key, op.key);
    op.key = buf_slice(&p->key);
    if (cache_key_fits(config, op.key))
        pipeline_send_op(p->pipeline, &op, number);
    else if (log_due(&p->skip_log_ms))
        log_warn("cache \"%s\": skipped keys that are too long with their prefix; |md5 makes a field fit",
                 config->name);
}

static void release_if_answered(struct prefixed *p)
{
    struct cache_op op;
    if (p->asked.ops.size == 0 || !prefix_tracker_has_answered(p->cache.prefixes, p->round))
        return;
    for (struct slice rest = buf_slice(&p->asked.ops); cache_op_next(&rest, &op);)
        send_under_prefix(p, op, p->asked.first_number++);
    buf_reset(&p->asked.ops);
}

/* A delete that lands late on a lost connection does no harm. */
static void serve_pipeline(struct prefixed *p)
{
    struct cache *cache = &p->cache;
    composite_serve_part(cache, p->pipeline, &p->overtaken);
    if (p->pipeline->change == CHANGE_REPLACED)
        prefix_tracker_reconnect(cache->prefixes, p->server);
    composite_show_part(cache, p->pipeline);
    buf_reset(&p->overtaken);
    cache->may_reorder = false;
}

static void serve(struct cache *cache)
{
    struct prefixed *p = (struct prefixed *)cache;
    struct error problem;
    serve_pipeline(p);
    release_if_answered(p);
    flush(cache);
    uint64_t doubts = prefix_tracker_report(cache->prefixes, p->server, &problem, &cache->prefix_record);
    cache->doubts_prefix = cache->doubts_prefix || doubts > p->doubts;
    p->doubts = doubts;
    if (cache->up && !cache->problem.text[0])
        cache->problem = problem;
    uint64_t lowest = pipeline_lowest(p->pipeline);
    cache_acknowledge_below(cache, lowest == UINT64_MAX && p->asked.ops.size > 0 ? p->asked.first_number : lowest);
}

static size_t list_sockets(const struct cache *cache, struct pollfd *sockets)
{
    const struct cache *pipeline = ((const struct prefixed *)cache)->pipeline;
    return pipeline->driver->sockets(pipeline, sockets);
}

static void discard(struct cache *cache)
{
    struct prefixed *p = (struct prefixed *)cache;
    p->pipeline->driver->discard(p->pipeline);
    buf_free(&p->asked.ops);
    buf_free(&p->open.ops);
    sum_backlog(p);
    cache->acknowledged = cache->sent;
}

static void close_cache(struct cache *cache)
{
    struct prefixed *p = (struct prefixed *)cache;
    discard(cache);
    p->pipeline->driver->close(p->pipeline);
    prefix_tracker_release(cache->prefixes);
    cache_free_events(cache);
    buf_free(&cache->prefix_record);
    buf_free(&p->key);
    buf_free(&p->overtaken);
    free(p);
}

struct cache *prefix_driver_open(struct cache_server server, int wakeup)
{
    static const struct cache_driver driver = {send_op, flush, serve, list_sockets, discard, close_cache};
    const struct cache_setup *setup = server.setup;
    struct prefixed *p = xcalloc(1, sizeof *p);
    p->server = server.index;
    p->pipeline = pipeline_open(setup, protocol_of(setup->config), cache_server_address(server), wakeup, NULL);
    p->cache =
        (struct cache){&driver, setup->config, p->pipeline->address, .prefixes = prefix_tracker_retain(setup, wakeup)};
    return &p->cache;
}
