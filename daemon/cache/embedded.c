#include "cache/embedded.h"

#include "base/alloc.h"
#include "base/per_row.h"
#include "base/random.h"
#include "cache/embedded_groups.h"
#include "cache/memcached/flags.h"
#include "cache/memcached/keys.h"
#include "store/prefetch.h"
#include "store/server.h"

enum { BATCH_SIZE = 16 << 10 };

struct embedded {
    struct cache cache;
    struct store_server *server;
    struct embedded_groups *groups; /* or NULL */
    struct buf batch;               /* operations that wait for their keys to be prefetched */
    struct prefetch prefetch;
};

static void apply(struct embedded *embedded, const struct cache_op *op)
{
    struct cache *cache = &embedded->cache;
    char room[MEMCACHED_LONGEST_KEY];
    struct slice key = client_stored_key(cache->config, op->key, room);
    if (op->is_sampled)
        cache_add_answer(cache, op->route, store_delete(cache->store, key));
    else if (op->verb == CACHE_DELETE)
        store_delete(embedded->cache.store, key);
    else if (!store_put(cache->store, store_owner_for(op->route.index), key, op->value, client_flags(cache->config, op),
                        op->ttl, op->verb == CACHE_REPLACE))
        cache->refused++;
    cache->acknowledged++;
}

PER_ROW static void flush(struct cache *cache)
{
    struct embedded *embedded = (struct embedded *)cache;
    struct cache_op op;
    prefetch_finish(&embedded->prefetch);
    for (struct slice rest = buf_slice(&embedded->batch); cache_op_next(&rest, &op);)
        apply(embedded, &op);
    buf_reset(&embedded->batch);
}

static void send_op(struct cache *cache, const struct cache_op *op)
{
    struct embedded *embedded = (struct embedded *)cache;
    prefetch_add(&embedded->prefetch, op->key);
    cache_op_append(&embedded->batch, op);
    if (++cache->sent - cache->acknowledged >= PREFETCH_KEYS || embedded->batch.size > BATCH_SIZE)
        flush(cache);
}

static void serve(struct cache *cache)
{
    flush(cache);
    uint64_t flushes = store_flushes(cache->store);
    if (flushes != cache->identity.signs[SIGN_FLUSHES])
        cache->change = CHANGE_EMPTIED;
    cache->identity.signs[SIGN_FLUSHES] = flushes;
}

static size_t list_sockets(const struct cache *cache, struct pollfd *sockets)
{
    (void)cache, (void)sockets;
    return 0;
}

void embedded_stop_serving(struct cache *cache)
{
    struct embedded *embedded = (struct embedded *)cache;
    store_server_stop(embedded->server);
    embedded->server = NULL;
}

static void prepare_groups(struct cache *cache, const struct key_grouping *groupings, size_t count)
{
    embedded_groups_update(&((struct embedded *)cache)->groups, cache, groupings, count);
}

static bool list_group(struct cache *cache, struct slice name, uint32_t shard, struct buf *keys)
{
    flush(cache);
    return embedded_groups_list(cache, name, shard, keys);
}

static void close_cache(struct cache *cache)
{
    struct embedded *embedded = (struct embedded *)cache;
    embedded_stop_serving(cache);
    buf_free(&embedded->batch);
    buf_free(&cache->answers);
    fills_free(cache->fills);
    store_free(cache->store);
    embedded_groups_free(embedded->groups);
    free(embedded);
}

struct cache *embedded_open(const struct cache_config *config, struct error *error)
{
    static const struct cache_driver driver = {send_op, flush, serve, list_sockets,
                                               .close = close_cache}; /* never down */
    static const struct group_driver groups = {prepare_groups, list_group};
    struct embedded *embedded = xcalloc(1, sizeof *embedded);
    uint64_t birth = (uint64_t)random_u32() << 32 | 1;
    embedded->cache =
        (struct cache){&driver,           config,     &config->servers.at[0],
                       .groups = &groups, .up = true, .identity = {birth, .signs = {[SIGN_INCARNATION] = birth}}};
    embedded->cache.store = store_new((size_t)config->memory);
    prefetch_begin(&embedded->prefetch, embedded->cache.store, PREFETCH_FOR_WRITES);
    embedded->cache.fills = fills_new(embedded->cache.store);
    embedded->server = store_server_start(embedded->cache.store, embedded->cache.fills, embedded->cache.address,
                                          (unsigned)config->threads, error);
    if (embedded->server)
        return &embedded->cache;
    error_prefix(error, "cache \"%s\"", config->name);
    close_cache(&embedded->cache);
    return NULL;
}
