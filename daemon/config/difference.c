#include "config/difference.h"

#include "base/alloc.h"

static bool same_texts(char *const *a, char *const *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i] && b[i] ? strcmp(a[i], b[i]) != 0 : a[i] != b[i])
            return false;
    return true;
}

static bool same_text(char *a, char *b)
{
    return same_texts(&a, &b, 1);
}

static bool same_secret(struct secret a, struct secret b)
{
    return same_text(a.text, b.text) && same_text(a.file, b.file);
}

static bool same_addresses(struct addresses a, struct addresses b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (strcmp(a.at[i].text, b.at[i].text) != 0)
            return false;
    return a.count == b.count;
}

static bool same_tls(const struct tls_config *a, const struct tls_config *b)
{
    return a->enabled == b->enabled && same_text(a->ca, b->ca) && same_text(a->certificate, b->certificate) &&
           same_text(a->key, b->key) && same_text(a->name, b->name);
}

static bool same_source(const struct source_config *a, const struct source_config *b)
{
    bool same = same_addresses(a->hosts, b->hosts) && same_text(a->user, b->user) &&
                same_secret(a->password, b->password) && same_tls(&a->tls, &b->tls) && a->server_id == b->server_id &&
                a->heartbeat_table_count == b->heartbeat_table_count;
    for (size_t i = 0; same && i < a->heartbeat_table_count; i++)
        same = same_text(a->heartbeat_tables[i].database, b->heartbeat_tables[i].database) &&
               same_text(a->heartbeat_tables[i].name, b->heartbeat_tables[i].name);
    return same;
}

static bool same_readers(const struct config *x, const struct config *y)
{
    bool same = x->reader_count == y->reader_count;
    for (const struct reader_config *a = x->readers, *b = y->readers; same && a < x->readers + x->reader_count;
         a++, b++)
        same = same_addresses(a->host, b->host) && same_text(a->user, b->user) &&
               same_secret(a->password, b->password) && same_tls(&a->tls, &b->tls) && a->lag_ms == b->lag_ms;
    return same;
}

static bool same_http(const struct http_config *a, const struct http_config *b)
{
    return same_text(a->method, b->method) && same_text(a->path, b->path) && same_text(a->body, b->body) &&
           same_text(a->host, b->host) && a->concurrency == b->concurrency && a->headers.count == b->headers.count &&
           same_texts(a->headers.at, b->headers.at, a->headers.count);
}

static bool same_caches(const struct config *x, const struct config *y)
{
    bool same = x->cache_count == y->cache_count;
    for (const struct cache_config *a = x->caches, *b = y->caches; same && a < x->caches + x->cache_count; a++, b++)
        same = same_text(a->name, b->name) && a->kind == b->kind && same_addresses(a->servers, b->servers) &&
               memcmp(a->weights, b->weights, a->servers.count * sizeof *a->weights) == 0 && a->client == b->client &&
               a->framework == b->framework && slice_equal(a->prefix, b->prefix) && a->memory == b->memory &&
               same_text(a->user, b->user) && same_secret(a->password, b->password) && same_tls(&a->tls, &b->tls) &&
               a->proxy == b->proxy && a->cluster == b->cluster && a->db == b->db &&
               same_text(a->publish, b->publish) && same_text(a->sentinel, b->sentinel) &&
               same_text(a->sentinel_user, b->sentinel_user) &&
               same_secret(a->sentinel_password, b->sentinel_password) && same_http(&a->http, &b->http);
    return same;
}

/* It comes last among the rules. */
static const struct rule_config *outbox_of(const struct config *config)
{
    return config->rule_count > 0 && config->rules[config->rule_count - 1].kind == RULE_OUTBOX
               ? &config->rules[config->rule_count - 1]
               : NULL;
}

static bool same_outbox(const struct rule_config *a, const struct rule_config *b)
{
    if (!a || !b)
        return a == b;
    return same_text(a->watches->table.database, b->watches->table.database) &&
           same_text(a->watches->table.name, b->watches->table.name) && a->encoding == b->encoding &&
           a->cache_count == b->cache_count && memcmp(a->caches, b->caches, a->cache_count * sizeof *a->caches) == 0;
}

const char *config_difference(const struct config *a, const struct config *b)
{
    const struct {
        const char *name;
        bool same;
    } settings[] = {
        {"source", same_source(&a->source, &b->source)},
        {"readers", same_readers(a, b)},
        {"caches", same_caches(a, b)},
        {"outbox", same_outbox(outbox_of(a), outbox_of(b))},
        {"state_dir", same_text(a->state_dir, b->state_dir)},
        {"admin", same_addresses(a->admin, b->admin)},
        {"standby", same_text(a->standby, b->standby)},
        {"sync", a->sync == b->sync},
        {"log_format", a->logs_json == b->logs_json},
        {"fill_window", a->fill_window_ms == b->fill_window_ms},
        {"audit_interval", a->audit_interval_ms == b->audit_interval_ms},
        {"ledger_memory", a->ledger_memory == b->ledger_memory},
        {"sweep_rate", a->sweep_rate == b->sweep_rate},
        {"prefill_rate", a->prefill_rate == b->prefill_rate},
        {"query_connections", a->query_connections == b->query_connections},
        {"query_timeout", a->query_timeout_ms == b->query_timeout_ms},
    };
    for (size_t i = 0; i < COUNT(settings); i++)
        if (!settings[i].same)
            return settings[i].name;
    return NULL;
}
