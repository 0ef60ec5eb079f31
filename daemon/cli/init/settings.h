/* What a new config says beside its rules. */
#pragma once

#include "cache/redis/keyspace.h"
#include "config/frameworks.h"

#define PASSWORD_VARIABLE "STOKER_PASSWORD"
#define CACHE_PASSWORD_VARIABLE "STOKER_CACHE_PASSWORD"

/* Text is borrowed, and NULL if it is not given. */
struct settings {
    const char *host, *user;
    size_t port; /* or 0 */
    bool has_password, tls;
    struct texts memcached;
    const char *redis, *client, *prefix;
    const char *cache_user;
    bool has_cache_password;
    size_t redis_db;
    bool is_redis_cluster;
    bool adopts;                          /* the keys that the cache has */
    bool has_redis_db;                    /* it was given */
    const char *preset;                   /* its name or path */
    struct address listen, admin;         /* `listen` is for the embedded store */
    struct buf state_dir, socket, tls_ca; /* absolute paths, which settings_free() frees; or empty */
};

static inline bool settings_embed(const struct settings *settings)
{
    return settings->memcached.count == 0 && !settings->redis;
}

/* What the application puts before each key of a cache, or NULL. */
static inline const char *settings_prefix(const struct settings *settings, bool is_redis)
{
    return settings->prefix ? settings->prefix : framework_prefix(settings->client, is_redis);
}

/* Whether the config has a framework's default prefix, which may not be this application's. */
static inline bool settings_assume_prefix(const struct settings *settings)
{
    return !settings->prefix && settings_prefix(settings, false);
}

/* How much may be prefilled: half of the embedded store, or of the 64 MB that memcached has by default. */
static inline unsigned settings_prefill_mb(const struct settings *settings)
{
    return settings->memcached.count > 0 ? 32 : 128;
}

void settings_free(struct settings *settings);

/* Appends a path that holds wherever the daemon is started. Does nothing if `path` is NULL. */
bool settings_add_path(struct buf *out, const char *path, struct error *error);
/* Takes `wanted` if it is free. If that is NULL, takes the first free port from `usual` on, on the loopback address. */
bool settings_choose_address(struct address *address, const char *wanted, unsigned usual, const struct address *taken,
                             struct error *error);
/* `wanted`, or else a new directory beside the config file, as an absolute path that this user can write to. */
bool settings_choose_state_dir(struct buf *path, const char *wanted, const char *config_path, struct error *error);

/*
 * Lists the Redis databases in which to look for the application's keys: the one that was given, or else all that have
 * keys. There is at least one, also for memcached. If Redis turns out to be a cluster, both structs are told.
 */
bool settings_find_databases(struct settings *settings, struct cache_config *cache, struct keyspace *keyspace,
                             struct error *error);
