/* The cache servers, each with a driver that keeps the contract of cache/cache.h. */
#include "sim/world.h"

enum { SLOW_WRITE_MS = 150 };

void server_store(struct server *server, struct key key, unsigned stamp, enum writer writer)
{
    static const char *const writers[] = {"stoker", "a fill", "a late fill", "the past"};
    struct world *world = server->world;
    struct slot *slot = &server->slots[key.kind][key.id];
    TRACE(world, "cache %c: %s:%u = %u, by %s", 'a' + server->index, KINDS[key.kind].name, key.id, stamp,
          writers[writer]);
    *slot = (struct slot){(uint8_t)stamp, (uint8_t)world->database.logged, writer,
                          slot->was_evicted && !(stamp && writer == BY_STOKER)};
}

static void land(struct server *server, const struct write *write, enum writer writer)
{
    server->world->faults.landed_ms = server->world->now_ms;
    if (write->verb != CACHE_REPLACE || server->slots[write->key.kind][write->key.id].stamp)
        server_store(server, write->key, write->stamp, writer);
}

static void schedule(struct server *server, struct write *write)
{
    struct world *world = server->world;
    int64_t write_ms = world->now_ms < server->slow_until_ms ? SLOW_WRITE_MS : world->scenario.write_ms;
    int64_t arrives_ms = server->busy_until_ms > world->now_ms ? server->busy_until_ms : after_latency(world);
    write->lands_ms = server->busy_until_ms = arrives_ms + write_ms;
    if (write_ms == SLOW_WRITE_MS)
        faults_note(world, write->lands_ms);
    is_due(world, server->backlog[server->landed_count].lands_ms);
}

static void send_op(struct cache *cache, const struct cache_op *op)
{
    struct server *server = (struct server *)cache;
    struct write write = {.verb = op->verb, .noted_size = sizeof(struct effect_header) + op->key.size};
    if (!key_parse(server->world, op->key, &write.key) || !server_has(server, write.key.kind))
        fail(server->world, "%.*s is touched, though no rule covers it on cache %c", SLICE_ARGS(op->key),
             'a' + server->index);
    for (size_t i = 0; op->verb != CACHE_DELETE && op->value.data[i] != ':'; i++)
        write.stamp = (uint8_t)(write.stamp * 10 + op->value.data[i] - '0');
    write.size = op->key.size + op->value.size + server->world->scenario.write_overhead;
    check_write(server, &write);
    *APPEND(server->backlog, server->backlog_count) = write;
    if (cache->up)
        schedule(server, &server->backlog[server->backlog_count - 1]);
    cache_op_append(&server->backlog_keys, &(struct cache_op){op->verb, op->route, .key = op->key});
    cache->backlog_keys = buf_slice(&server->backlog_keys);
    cache->backlog_size += write.size;
    cache->sent++;
}

static void acknowledge(struct server *server, size_t count)
{
    size_t noted_size = 0;
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        server->cache.backlog_size -= server->backlog[i].size;
        noted_size += server->backlog[i].noted_size;
    }
    server->backlog_count -= count;
    memmove(server->backlog, server->backlog + count, server->backlog_count * sizeof *server->backlog);
    server->landed_count = 0;
    buf_consume(&server->backlog_keys, noted_size);
    server->cache.backlog_keys = buf_slice(&server->backlog_keys);
    server->cache.acknowledged += count;
}

static void serve(struct cache *cache)
{
    struct server *server = (struct server *)cache;
    if (!cache->up && server->world->now_ms < server->down_until_ms)
        return;
    cache->change = change_max(cache->change, identity_compare(cache->config, &cache->identity, &server->identity));
    cache->identity = server->identity;
    if (cache->up) {
        acknowledge(server, server->landed_count);
        return;
    }
    TRACE(server->world, "cache %c: connected", 'a' + server->index);
    cache->up = true;
    cache->problem.text[0] = '\0';
    cache->may_reorder = cache->may_reorder || server->lost_in_flight;
    server->lost_in_flight = false;
    for (size_t i = 0; i < server->backlog_count; i++)
        schedule(server, &server->backlog[i]);
}

static void flush(struct cache *cache)
{
    (void)cache;
}

static void discard(struct cache *cache)
{
    struct server *server = (struct server *)cache;
    acknowledge(server, server->backlog_count);
}

struct cache *server_open(struct server *server)
{
    static const struct cache_driver driver = {.send = send_op, .flush = flush, .serve = serve, .discard = discard};
    const struct cache_config *config = server->cache.config;
    discard(&server->cache);
    server->cache = (struct cache){&driver, config, config->servers.at, .up = config->kind == CACHE_EMBEDDED};
    server->lost_in_flight = false;
    if (server->cache.up)
        server->cache.identity = server->identity;
    return &server->cache;
}

void server_disconnect(struct server *server, int64_t stray_ms)
{
    struct world *world = server->world;
    if (!server->cache.up)
        return;
    int64_t lands_ms = world->now_ms + between(world, 0, stray_ms);
    size_t end = server->landed_count + below(world, server->backlog_count - server->landed_count + 1);
    for (size_t i = server->landed_count; stray_ms > 0 && i < end; i++) {
        server->backlog[i].lands_ms = lands_ms;
        *APPEND(server->strays, server->stray_count) = server->backlog[i];
        faults_note(world, lands_ms);
    }
    server->cache.up = false;
    error_set(&server->cache.problem, ERROR_TRANSIENT, "the connection was lost");
    server->lost_in_flight = server->lost_in_flight || server->backlog_count > 0;
    server->landed_count = 0;
    server->busy_until_ms = 0;
}

void server_lose_writes(struct server *server)
{
    server->cache.lost_ops = server->cache.lost_ops || server->backlog_count > 0;
    discard(&server->cache);
}

static void change_identity(struct server *server, enum identity_sign sign)
{
    server->identity.signs[sign]++;
    server->identity.digest++;
}

void server_flush(struct server *server)
{
    memset(server->slots, 0, sizeof server->slots);
    change_identity(server, SIGN_FLUSHES);
}

void server_restart(struct server *server, bool from_snapshot)
{
    server_disconnect(server, 0);
    server->stray_count = 0;
    memset(server->slots, 0, sizeof server->slots);
    FOR_EACH_KEY (key, server)
        if (from_snapshot && server->snapshot[key.kind][key.id].stamp)
            server_store(server, key, server->snapshot[key.kind][key.id].stamp, BY_THE_PAST);
    change_identity(server, SIGN_INCARNATION);
}

/* A server that outlives the daemon is warm before the first start. */
void servers_init(struct world *world)
{
    for (unsigned i = 0; i < world->scenario.server_count; i++) {
        struct server *server = &world->servers[i];
        server->world = world;
        server->index = i;
        server->cache.config = &world->setup.config->caches[i];
        change_identity(server, SIGN_INCARNATION);
        FOR_EACH_KEY (key, server)
            if (cache_can(server->cache.config)->outlives_daemon && chance(world, 60))
                server->slots[key.kind][key.id] =
                    (struct slot){(uint8_t)database_value(world, 1, key), 1, BY_FILL, false};
        memcpy(server->snapshot, server->slots, sizeof server->snapshot);
    }
}

static void land_strays(struct server *server)
{
    size_t kept = 0;
    for (size_t i = 0; i < server->stray_count; i++) {
        if (is_due(server->world, server->strays[i].lands_ms))
            land(server, &server->strays[i], BY_THE_PAST);
        else
            server->strays[kept++] = server->strays[i];
    }
    server->stray_count = kept;
}

void servers_step(struct world *world)
{
    for (struct server *server = world->servers; server < world->servers + world->scenario.server_count; server++) {
        while (server->cache.up && server->landed_count < server->backlog_count &&
               is_due(world, server->backlog[server->landed_count].lands_ms))
            land(server, &server->backlog[server->landed_count++], BY_STOKER);
        land_strays(server);
    }
}

void servers_free(struct world *world)
{
    for (struct server *server = world->servers; server < world->servers + world->scenario.server_count; server++) {
        free(server->backlog);
        free(server->strays);
        buf_free(&server->backlog_keys);
    }
}
