/*
 * The write side of one cache server, of any kind. It belongs to the engine's thread and never blocks. Effects are
 * applied in the order sent, and are kept until the server has acknowledged them, through any number of reconnects.
 */
#pragma once

#include "config/config.h"

struct cache {
    const struct cache_driver *driver;
    const struct cache_config *config;
    const struct address *address;
    bool up;
    struct error problem; /* why it is not; empty text before the first attempt */
    uint64_t life;        /* changes when the server restarts or is flushed; 0 until known */
    uint64_t sent, acknowledged, refused;
    size_t backlog_size;       /* bytes held for the effects not yet acknowledged */
    struct slice backlog_keys; /* those effects, whose values and TTLs mean nothing */
    /* Set on a reconnect if writes to the old connection may yet land. The engine clears it. */
    bool may_reorder;
};

struct cache_driver {
    /* Takes a delete, set or replace whose key fits. A value that the server refuses deletes the key. */
    void (*send)(struct cache *cache, const struct effect *effect);
    /* Writes what it can. */
    void (*flush)(struct cache *cache);
    /* Reads replies, and notices a lost or a new connection. Called on a timer, so that replies are read in bulk. */
    void (*serve)(struct cache *cache);
    /* Drops the backlog of a server that is down, and counts it as acknowledged. */
    void (*discard)(struct cache *cache);
    void (*close)(struct cache *cache);
};

/* `bell` is rung when serve() has news. Returns NULL only if an embedded store cannot listen. */
struct cache *cache_open(const struct cache_config *config, size_t server, int bell, struct error *error);

/* Whether a cache of this kind can hold the key. */
bool cache_key_fits(const struct cache_config *config, struct slice key);
