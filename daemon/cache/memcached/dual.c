#include "cache/memcached/dual.h"

#include "base/alloc.h"
#include "base/log.h"
#include "cache/composite.h"
#include "cache/memcached/binary.h"
#include "cache/memcached/keys.h"
#include "cache/pipeline.h"

struct dual {
    struct cache cache;
    const struct cache_setup *setup;
    int wakeup;
    struct cache *text, *binary; /* the second may be NULL */
    struct buf overtaken;
    int64_t skip_log_ms;
};

static bool refuses_binary(const struct dual *d)
{
    return d->text->up && !pipeline_server_info(d->text)->speaks_binary;
}

/* A client of the binary protocol cannot store such a key on this server either. */
static void report_skipped(struct dual *d)
{
    if (log_due(&d->skip_log_ms))
        log_warn("cache \"%s\": skipped keys with a space or a control character, as %s does not speak the binary "
                 "protocol; |urlencode or |md5 makes a field fit",
                 d->cache.config->name, d->cache.address->text);
}

static void sum_backlogs(struct dual *d)
{
    d->cache.backlog_size = d->text->backlog_size + (d->binary ? d->binary->backlog_size : 0);
}

static void send_op(struct cache *cache, const struct cache_op *op)
{
    struct dual *d = (struct dual *)cache;
    cache->sent++;
    if (!client_key_is_binary(cache->config, op->key)) {
        pipeline_send_op(d->text, op, cache->sent);
    } else if (refuses_binary(d)) {
        report_skipped(d);
    } else {
        if (!d->binary)
            d->binary = pipeline_open(d->setup, &MEMCACHED_BINARY_PROTOCOL, cache->address, d->wakeup, NULL);
        pipeline_send_op(d->binary, op, cache->sent);
    }
    sum_backlogs(d);
}

static void flush(struct cache *cache)
{
    struct dual *d = (struct dual *)cache;
    d->text->driver->flush(d->text);
    if (d->binary)
        d->binary->driver->flush(d->binary);
    sum_backlogs(d);
}

/* A binary pipeline that has yet to connect for the first time is waited for, and does not count as down. */
static void serve_binary(struct dual *d)
{
    struct cache *cache = &d->cache, *binary = d->binary;
    composite_serve_part(cache, binary, &d->overtaken);
    if (cache->up && binary->problem.text[0]) {
        cache->problem = binary->problem;
        cache->up = binary->up;
    }
}

static void serve(struct cache *cache)
{
    struct dual *d = (struct dual *)cache;
    d->overtaken.size = 0;
    composite_serve_part(cache, d->text, &d->overtaken);
    composite_show_part(cache, d->text);
    if (d->binary && refuses_binary(d)) {
        report_skipped(d);
        d->binary->driver->close(d->binary);
        d->binary = NULL;
    }
    if (d->binary)
        serve_binary(d);
    cache->backlog_keys = buf_slice(&d->overtaken);
    sum_backlogs(d);
    uint64_t lowest = pipeline_lowest(d->text), other = d->binary ? pipeline_lowest(d->binary) : UINT64_MAX;
    cache_acknowledge_below(cache, other < lowest ? other : lowest);
}

static size_t list_sockets(const struct cache *cache, struct pollfd *sockets)
{
    const struct dual *d = (const struct dual *)cache;
    size_t count = d->text->driver->sockets(d->text, sockets);
    return count + (d->binary ? d->binary->driver->sockets(d->binary, sockets + count) : 0);
}

static void discard(struct cache *cache)
{
    struct dual *d = (struct dual *)cache;
    if (!d->text->up)
        d->text->driver->discard(d->text);
    if (d->binary && !d->binary->up)
        d->binary->driver->discard(d->binary);
    sum_backlogs(d);
}

static void close_cache(struct cache *cache)
{
    struct dual *d = (struct dual *)cache;
    if (d->binary)
        d->binary->driver->close(d->binary);
    d->text->driver->close(d->text);
    buf_free(&d->overtaken);
    cache_free_events(cache);
    free(d);
}

struct cache *dual_open(const struct cache_setup *setup, const struct address *address, int wakeup)
{
    static const struct cache_driver driver = {send_op, flush, serve, list_sockets, discard, close_cache};
    struct dual *d = xcalloc(1, sizeof *d);
    d->setup = setup;
    d->wakeup = wakeup;
    d->text = pipeline_open(setup, &MEMCACHED_PROTOCOL, address, wakeup, NULL);
    d->cache = (struct cache){&driver, setup->config, .address = d->text->address};
    return &d->cache;
}
