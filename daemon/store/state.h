/* The insides of a store, for the files that implement store.h and slot.h. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/slot.h"

enum { BARRIERS = 512 };

struct locked_shard {
    pthread_mutex_t lock; /* spins a little before it sleeps, as most holders take far less time than a sleep */
    uint64_t flushes;     /* how many of the store's flushes it has carried out */
    uint64_t last_cas;
    uint64_t hits, misses;
    struct shard shard;
    /* `last_cas` as of the daemon's last change to a key with this hash. A deleted key has no item to note it in. */
    uint64_t barriers[BARRIERS];
};

struct item_owner {
    _Atomic enum owner_state state;
    _Atomic uint32_t count;
};

struct store {
    size_t memory;
    uint64_t seed;
    struct locked_shard *shards;
    uint32_t shard_count;
    struct item_owner *owners;

    _Atomic int64_t clock_offset_ns; /* from the monotonic clock to Unix time */
    _Atomic uint32_t flush_at;       /* a delayed flush, or ITEM_NEVER */
    _Atomic uint64_t flushes;
    _Atomic uint32_t era, oldest_absence; /* the second is an era too */
};

/* A shard catches up with flushes here, so a write that follows a rise of store_flushes() is never lost to it. */
static inline struct locked_shard *lock_shard(struct store *store, uint32_t number)
{
    struct locked_shard *locked = &store->shards[number];
    pthread_mutex_lock(&locked->lock);
    uint64_t flushes = store->flushes;
    if (locked->flushes != flushes) {
        locked->flushes = flushes;
        shard_clear(&locked->shard);
    }
    return locked;
}

static inline void unlock_shard(struct locked_shard *locked)
{
    pthread_mutex_unlock(&locked->lock);
}

static inline uint32_t shard_number(const struct store *store, uint64_t hash)
{
    return (uint32_t)((hash >> 32) * store->shard_count >> 32);
}

/* Whether the item is a blank that a new era has ended. */
static inline bool is_forgotten(const struct store *store, const struct item *item)
{
    return item->marks & ITEM_PENDING ? item->flags != store->era
                                      : item->marks & ITEM_ABSENT && item->flags < store->oldest_absence;
}
