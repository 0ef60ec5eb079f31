/* A store as a whole: its shards, its clock, its flushes and its totals. */
#include "store/store.h"

#include <assert.h>
#include <sys/random.h>
#include <time.h>

#include "base/alloc.h"
#include "store/state.h"

enum {
    /* Small enough to sweep whole in milliseconds, large enough for the largest values to spread evenly. */
    SHARD_MEMORY = 16 << 20,
    NS_PER_SECOND = 1000000000,
};

static_assert(2 * SHARD_MEMORY <= INDEX_MAX_SPAN, "a shard can have almost twice the usual memory");

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static uint64_t random_seed(void)
{
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        seed = (uint64_t)read_clock_ns(CLOCK_REALTIME) ^ (uintptr_t)&seed;
    return seed;
}

/* A cas counts up from the microsecond of the start, so that one from an earlier run matches nothing. */
static void init_shard(struct locked_shard *locked, size_t memory, uint64_t seed)
{
    locked->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    shard_init(&locked->shard, memory, seed);
    locked->last_cas = (uint64_t)read_clock_ns(CLOCK_REALTIME) / 1000;
    for (size_t i = 0; i < BARRIERS; i++)
        locked->barriers[i] = locked->last_cas;
}

struct store *store_new(size_t memory)
{
    assert(memory >= STORE_MIN_MEMORY);
    struct store *store = xcalloc(1, sizeof *store);
    store->memory = memory;
    store->seed = random_seed();
    store->clock_offset_ns = read_clock_ns(CLOCK_REALTIME) - read_clock_ns(CLOCK_MONOTONIC);
    store->flush_at = ITEM_NEVER;
    store->shard_count = memory < SHARD_MEMORY ? 1 : (uint32_t)(memory / SHARD_MEMORY);
    store->owners = xcalloc(STORE_MAX_OWNER + 1, sizeof *store->owners);
    store->shards = xcalloc(store->shard_count, sizeof *store->shards);
    for (uint32_t i = 0; i < store->shard_count; i++)
        init_shard(&store->shards[i], memory / store->shard_count, store->seed);
    return store;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    for (uint32_t i = 0; i < store->shard_count; i++) {
        shard_destroy(&store->shards[i].shard);
        pthread_mutex_destroy(&store->shards[i].lock);
    }
    free(store->shards);
    free(store->owners);
    free(store);
}

/* Whoever first sees that a delayed flush is due declares it, so the store needs no timer. */
uint32_t store_now(struct store *store)
{
    uint32_t now = (uint32_t)((read_clock_ns(CLOCK_MONOTONIC_COARSE) + store->clock_offset_ns) / NS_PER_SECOND);
    uint32_t flush_at = store->flush_at;
    if (flush_at <= now && atomic_compare_exchange_strong(&store->flush_at, &flush_at, ITEM_NEVER))
        store->flushes++;
    return now;
}

void store_advance_clock(struct store *store, uint32_t seconds)
{
    store->clock_offset_ns += (int64_t)seconds * NS_PER_SECOND;
}

void store_flush(struct store *store, uint32_t when)
{
    if (when > store_now(store)) {
        store->flush_at = when;
        return;
    }
    store->flush_at = ITEM_NEVER;
    store->flushes++;
    for (uint32_t i = 0; i < store->shard_count; i++)
        unlock_shard(lock_shard(store, i));
}

uint64_t store_flushes(struct store *store)
{
    store_now(store);
    return store->flushes;
}

struct store_totals store_totals(struct store *store)
{
    struct store_totals totals = {.memory = store->memory};
    store_now(store);
    for (uint32_t i = 0; i < store->shard_count; i++) {
        struct locked_shard *locked = lock_shard(store, i);
        const struct shard_usage *usage = &locked->shard.usage;
        totals.items += usage->items;
        totals.bytes += usage->bytes;
        totals.hot_bytes += locked->shard.hot_bytes;
        totals.hits += locked->hits;
        totals.misses += locked->misses;
        totals.writes += usage->writes;
        totals.evictions += usage->evictions;
        unlock_shard(locked);
    }
    return totals;
}

uint64_t store_item_bytes(size_t key_size, size_t value_size)
{
    return value_size > STORE_MAX_VALUE ? 0 : item_size_for(key_size, value_size, 0);
}

/* A shard evicts once it is 7/8 full, its index takes 1/32, and keys spread over the shards a little unevenly. */
uint64_t store_memory_for(uint64_t item_bytes)
{
    return item_bytes + item_bytes / 4;
}

uint64_t store_hash(const struct store *store, struct slice key)
{
    return index_hash(store->seed, key);
}
