#include "cache/embedded.h"

#include "base/alloc.h"
#include "base/per_row.h"
#include "base/random.h"
#include "cache/memcached/flags.h"
#include "cache/memcached/keys.h"
#include "store/server.h"

enum { BATCH_SIZE = 16 << 10 };

struct embedded {
    struct cache cache;
    struct store_server *server;
    struct buf batch; /* effects that wait to be prefetched together */
};

static void apply(struct embedded *embedded, const struct effect *effect)
{
    struct cache *cache = &embedded->cache;
    char room[MEMCACHED_LONGEST_KEY];
    struct slice key = client_stored_key(cache->config, effect->key, room);
    if (effect->op == EFFECT_DELETE)
        store_delete(embedded->cache.store, key);
    else if (!store_put(embedded->cache.store, key, effect->value, client_flags(cache->config, effect), effect->ttl,
                        effect->op == EFFECT_REPLACE))
        cache->refused++;
    cache->acknowledged++;
}

PER_ROW static void flush(struct cache *cache)
{
    struct embedded *embedded = (struct embedded *)cache;
    struct effect effect;
    struct slice keys[STORE_PREFETCH_KEYS];
    size_t count = 0;
    for (struct slice rest = buf_slice(&embedded->batch); effect_next(&rest, &effect);)
        keys[count++] = effect.key;
    store_prefetch(cache->store, keys, count);
    for (struct slice rest = buf_slice(&embedded->batch); effect_next(&rest, &effect);)
        apply(embedded, &effect);
    buf_reset(&embedded->batch);
}

static void send_effect(struct cache *cache, const struct effect *effect)
{
    struct embedded *embedded = (struct embedded *)cache;
    effect_append(&embedded->batch, effect);
    if (++cache->sent - cache->acknowledged >= STORE_PREFETCH_KEYS || embedded->batch.size > BATCH_SIZE)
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

static void close_cache(struct cache *cache)
{
    struct embedded *embedded = (struct embedded *)cache;
    if (embedded->server)
        store_server_stop(embedded->server);
    buf_free(&embedded->batch);
    store_free(cache->store);
    free(embedded);
}

struct cache *embedded_open(const struct cache_config *config, struct error *error)
{
    static const struct cache_driver driver = {send_effect, flush, serve, .close = close_cache}; /* never down */
    struct embedded *embedded = xcalloc(1, sizeof *embedded);
    uint64_t birth = (uint64_t)random_u32() << 32 | 1;
    embedded->cache = (struct cache){&driver,
                                     config,
                                     &config->servers.at[0],
                                     .job_room = SIZE_MAX,
                                     .up = true,
                                     .identity = {birth, .signs = {[SIGN_INCARNATION] = birth}}};
    embedded->cache.store = store_new((size_t)config->memory);
    embedded->server = store_server_start(embedded->cache.store, embedded->cache.address, error);
    if (embedded->server)
        return &embedded->cache;
    error_prefix(error, "cache \"%s\"", config->name);
    close_cache(&embedded->cache);
    return NULL;
}
