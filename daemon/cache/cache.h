/*
 * The write side of one cache server, of any kind. It belongs to the engine's thread and never blocks. Operations are
 * applied in the order sent, and are kept until the server has acknowledged them, through any number of reconnects.
 */
#pragma once

#include <poll.h>

#include "cache/identity.h"
#include "cache/setup.h"
#include "model/cache_op.h"

enum { CACHE_MAX_UNDELIVERED = 8 << 20 }; /* bytes that a driver holds for a part of a server that fails them */
enum { CACHE_MAX_SOCKETS = 256 };

struct cache {
    const struct cache_driver *driver;
    const struct cache_config *config;
    const struct address *address;
    struct store *store;               /* the embedded one, for its totals; else NULL */
    struct fills *fills;               /* likewise, its read-through */
    const struct group_driver *groups; /* the embedded store's; else NULL */
    struct prefix_tracker *prefixes;   /* if the cache has a prefix key; else NULL */
    struct buf prefix_record;          /* of the first server of such a cache, for the checkpoint */
    bool up;
    bool partly_up;       /* a cluster with some masters down */
    bool unlistable;      /* its keys cannot be listed */
    bool hides_misses;    /* an HTTP cache that has yet to show that it answers differently if it has no such page */
    struct error problem; /* why it is not up, or fails some writes; else, and at first, empty text */
    struct identity identity; /* zeroed until known */
    uint64_t sent, acknowledged, refused;
    size_t backlog_size;       /* bytes held for the operations not yet acknowledged */
    struct slice backlog_keys; /* those operations, whose values and TTLs mean nothing */
    /* Events, which the core clears */
    bool may_reorder;         /* after a reconnect: writes of `backlog_keys` on the old connection may yet land */
    bool lacks_values;        /* keys are right, but some that were set are absent */
    struct buf homeless;      /* operations that would have added a member to a structure, which was absent */
    struct buf answers;       /* a struct delete_answer for each sampled delete that the server has run */
    bool lost_ops;            /* some were dropped undelivered */
    bool doubts_prefix;       /* the keys under the prefix that is now in force may have missed deletes */
    enum cache_change change; /* what has become of its keys, from its first identity on */
};

struct delete_answer {
    struct route_id route;
    bool found_key;
};

static inline void cache_add_answer(struct cache *cache, struct route_id route, bool found_key)
{
    buf_add(&cache->answers, &(struct delete_answer){route, found_key}, sizeof(struct delete_answer));
}

static inline void cache_free_events(struct cache *cache)
{
    buf_free(&cache->homeless);
    buf_free(&cache->answers);
}

/* `lowest` is the number of the first operation that is not yet done, or UINT64_MAX if all are. */
static inline void cache_acknowledge_below(struct cache *cache, uint64_t lowest)
{
    cache->acknowledged = lowest == UINT64_MAX ? cache->sent : lowest - 1;
}

/* The keys of a pattern, grouped by their partial key with these free fields (rules/partial_key.h). */
struct key_grouping {
    struct pattern *pattern;
    uint64_t free_fields;
};

struct group_driver {
    /* Says which groups will be asked for. It copies the patterns. */
    void (*prepare)(struct cache *cache, const struct key_grouping *groupings, size_t count);
    /*
     * Appends to a tuple one shard's keys with this partial key's name, as of all that has been sent, and rarely
     * others. Shards count from 0, and it returns false past the last.
     */
    bool (*list)(struct cache *cache, struct slice name, uint32_t shard, struct buf *keys);
};

struct cache_driver {
    /* The key fits. A value that the server refuses deletes the key. */
    void (*send)(struct cache *cache, const struct cache_op *op);
    /* Writes what it can. */
    void (*flush)(struct cache *cache);
    /* Reads replies, and notices a lost or a new connection. */
    void (*serve)(struct cache *cache);
    /* Lists the sockets on which serve() or flush() could go on, with their events, and returns how many. It has room
     * for CACHE_MAX_SOCKETS. They are polled only while something waits; otherwise a timer reads replies in bulk. */
    size_t (*sockets)(const struct cache *cache, struct pollfd *sockets);
    /* Drops the backlog of a server that is down, and counts it as acknowledged. */
    void (*discard)(struct cache *cache);
    void (*close)(struct cache *cache);
};

/* `wakeup` is signalled when serve() has something to report. Returns NULL only if an embedded store cannot listen. */
struct cache *cache_open(struct cache_server server, int wakeup, struct error *error);
