/* The config file (docs/config.md), read and checked as far as that takes no server. Immutable once loaded. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/net.h"
#include "config/origin.h"
#include "config/problems.h"
#include "model/effect.h"

struct texts {
    char **at;
    size_t count;
};

struct addresses {
    struct address *at;
    size_t count;
};

struct table_name {
    char *database, *name;
};

struct pair {
    char *name, *text;
};

struct pairs {
    struct pair *at;
    size_t count;
};

/* A password, given in place or as the path of a file. Both are NULL if there is none. See config/secret.h. */
struct secret {
    char *text, *file;
};

struct tls_config {
    bool enabled;
    char *ca, *certificate, *key, *name; /* or NULL */
};

struct source_config {
    struct origin origin;
    struct addresses hosts; /* none if stoker only serves its embedded store */
    char *user;
    struct secret password;
    struct tls_config tls;
    int64_t server_id; /* 0 for a random one */
    struct table_name *heartbeat_tables;
    size_t heartbeat_table_count;
};

/* A replica that the application reads from. */
struct reader_config {
    struct origin origin;
    struct addresses host; /* none if it cannot be asked */
    char *user;
    struct secret password;
    struct tls_config tls;
    int64_t lag_ms;
};

enum cache_kind { CACHE_EMBEDDED, CACHE_MEMCACHED, CACHE_REDIS, CACHE_HTTP };

/* The application's client library. The order counts: PHP's come first, then the rest that use libmemcached. */
enum client {
    CLIENT_NONE,
    CLIENT_PHP,
    CLIENT_PHP_CONSISTENT,
    CLIENT_PHP_KETAMA,
    CLIENT_PYLIBMC,
    CLIENT_PYLIBMC_KETAMA,
    CLIENT_PYMEMCACHE,
    CLIENT_PYTHON_MEMCACHED,
    CLIENT_DALLI,
    CLIENT_GOMEMCACHE,
    CLIENT_SPYMEMCACHED,
    CLIENT_SPYMEMCACHED_KETAMA,
};

/* As the config names it. Not for CLIENT_NONE. */
const char *client_name(enum client client);

/* The serialization of the client's language. */
static inline enum encoding client_encoding(enum client client)
{
    if (client >= CLIENT_PHP && client <= CLIENT_PHP_KETAMA)
        return ENCODING_PHP;
    return client >= CLIENT_PYLIBMC && client <= CLIENT_PYTHON_MEMCACHED ? ENCODING_PICKLE : ENCODING_TEXT;
}

/* "{key}" stands for the key in `path`, `headers` and `body`. */
struct http_config {
    char *method, *path, *body;
    char *host; /* or NULL */
    struct texts headers;
    int64_t concurrency;
};

/* A prefix with {value} in it, and the key that holds that value. See cache/prefix/prefix.h. */
struct prefix_config {
    const char *written, *written_key;
    struct slice start, end;         /* around {value} */
    struct slice key_start, key_end; /* around {scope}; without one, the end is empty */
    bool has_scope;
};

/* Text that is not given is NULL. */
struct cache_config {
    struct origin origin;
    bool is_broken; /* only from config_salvage(): nothing is known but its name */
    char *name;
    enum cache_kind kind;
    struct addresses servers; /* for the embedded store, where it listens */
    unsigned *weights;        /* one for each */
    enum client client;
    bool framework;         /* Django or Laravel: it adds the prefix before the client picks a server */
    enum encoding encoding; /* what the application takes every value for, if not text */
    struct slice prefix;
    struct prefix_config *prefix_key; /* or NULL. With one, `prefix` is empty and there is no `client`. */
    int64_t memory;
    int64_t threads;   /* only of an embedded store; 0 if it is not set */
    bool warm_restart; /* likewise */
    char *user;
    struct secret password;
    struct tls_config tls;
    bool proxy, cluster;
    int64_t db;
    char *publish, *sentinel, *sentinel_user;
    struct secret sentinel_password;
    struct http_config http;
};

enum { ROW_INSERTED = 1, ROW_UPDATED = 2, ROW_DELETED = 4, ALL_ROW_EVENTS = 7 };

/* A table whose changes concern a rule. Text that is not given is NULL. */
struct watch_config {
    struct origin origin;
    struct table_name table; /* with {captures}, a pattern */
    struct pairs bind;       /* the column of each field of the key, where its name differs */
    char *lookup, *where;
    struct texts ignore;
    unsigned events; /* those that `on` lists, as bits; 0 for all */
};

enum rule_kind {
    RULE_ROW,     /* it has one table, whose rows give keys and values */
    RULE_WATCHES, /* it has a query, which gives any values, or lists its watches */
    RULE_OUTBOX,  /* each inserted row is an effect, and there is no template */
};

/* All that one field of a key can be, before its filters. */
struct field_values {
    char *field;
    struct texts texts;
    bool is_range; /* they are consecutive integers */
};

/* How rows are laid out in a value. */
enum form { FORM_ROW, FORM_HASH, FORM_ROWS, FORM_SCALAR, FORM_LIST };

/* One key of one rule: a rule that lists several keys becomes several of these. Text that is not given is NULL. */
struct rule_config {
    struct origin origin;
    char *name, *key;
    char *template;               /* the key, with the mark and the member if it has one (model/member.h) */
    char *place;                  /* the file and line, for messages */
    struct watch_config *watches; /* as written; a rule with a query needs none */
    size_t watch_count;
    enum rule_kind kind;
    char *owns;
    struct field_values *values;
    size_t value_count;
    struct texts ignore; /* in whichever tables have such a column */

    enum effect_op action;
    bool bumps;           /* a delete rule whose every delete is sent as a new version */
    char *value;          /* a template */
    struct texts columns; /* the single name "*" means all */
    char *query, *keys;
    char *database; /* the default one of its SQL; with {captures}, a pattern */
    enum form form;
    enum encoding encoding; /* text, PHP or pickle */
    bool has_score;         /* a member of a sorted set, whose score is in `value` */
    char *ttl_column;
    int64_t ttl_ms, jitter_ms, refresh_ms, interval_ms, timeout_ms;
    bool prefill, colons, read_through;
    /* These are no part of the fingerprint, as they change nothing that the cache should hold. */
    bool claim_keys, literal_star, seldom_cached;

    bool for_http, for_memcached; /* whether any of its caches is that */
    bool for_other_caches;        /* whether any is not the embedded store */
    bool for_unprefixed;          /* whether any has no prefix */
    size_t *caches;               /* indexes */
    size_t cache_count;
};

/* NULL if the rule has no `values` for that field. */
const struct field_values *rule_config_find_values(const struct rule_config *rule, const char *field);

/* A hash of the options in one top-level setting, with their defaults and variables filled in. */
struct setting_digest {
    const char *name;
    uint64_t value;
};

struct config {
    const char *path;
    struct origin origin;
    struct source_config source;
    struct reader_config *readers;
    size_t reader_count;
    struct cache_config *caches;
    size_t cache_count;
    struct rule_config *rules;
    size_t rule_count;
    char *state_dir;
    struct addresses admin; /* none or one */
    char *standby;          /* the name of the lock, or NULL */
    bool sync, logs_json;
    int64_t fill_window_ms, late_fill_window_ms, max_lag_ms, audit_interval_ms;
    int64_t ledger_memory, sweep_rate, prefill_rate, warm_rate;
    bool has_sweep_rate; /* the file sets it */
    int64_t query_connections, query_timeout_ms;

    struct setting_digest *digests;
    size_t digest_count;
    void **owned; /* every allocation above, but `rules` and `digests` */
    size_t owned_count;
};

/* Copies both names. */
static inline struct table_name table_name_new(struct slice database, struct slice name)
{
    return (struct table_name){xstrndup(database.data, database.size), xstrndup(name.data, name.size)};
}

static inline void table_name_free(struct table_name *table)
{
    free(table->database);
    free(table->name);
}

static inline bool table_name_is_pattern(const struct table_name *table)
{
    return strchr(table->database, '{') || strchr(table->name, '{');
}

/* Returns NULL with an error that names the file, the line and the fix. Of several, the others are logged. */
struct config *config_load(const char *path, struct error *error);
/* The same, for text that is already in memory, but it gives the first error and logs none. `path` is for messages. */
struct config *config_parse(struct slice text, const char *path, struct error *error);
/*
 * Reads `problems->path`, adds every mistake, and returns what could be understood despite them; NULL if nothing could.
 * With a problem, the result is only good for finding more: it may lack the source, `state_dir` or some rules.
 */
struct config *config_salvage(struct problems *problems);
void config_free(struct config *config);
