/* The `caches`: a table of options for each type. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "config/frameworks.h"
#include "config/secret.h"
#include "config/sections.h"
#include "memcached_key.h"

enum { MEMCACHED_PORT = 11211, REDIS_PORT = 6379, SENTINEL_PORT = 26379, MAX_WEIGHT = 1000, LONGEST_PREFIX = 200 };

/* What a cache's group says, before it is made sense of. */
struct written {
    char *type, *client, *prefix, *prefix_key;
    struct texts servers;
};

/* clang-format off */
#define COMMON_OPTIONS(cache, written, default_name) \
    {"name", OPTION_TEXT, &(cache)->name, .fallback = (default_name)}, \
    {"type", OPTION_TEXT, .target = &(written)->type}

#define REMOTE_OPTIONS(cache, written) \
    {"servers", OPTION_TEXTS, &(written)->servers, .required = true}, \
    {"prefix", OPTION_TEXT, .target = &(written)->prefix}, \
    TLS_OPTIONS((cache)->tls)

#define LOGIN_OPTIONS(cache, written) \
    {"client", OPTION_TEXT, .target = &(written)->client}, \
    {"user", OPTION_TEXT, .target = &(cache)->user}, \
    {"password", OPTION_TEXT, .target = &(cache)->password.text}, \
    {"prefix_key", OPTION_TEXT, .target = &(written)->prefix_key}, \
    {"password_file", OPTION_TEXT, .target = &(cache)->password.file}, \
    {"proxy", OPTION_FLAG, .target = &(cache)->proxy}

static const char *const CLIENTS[] = { /* in the order of enum client, then the frameworks */
    "php", "php-consistent", "php-ketama", "pylibmc", "pylibmc-ketama", "pymemcache", "python-memcached", "dalli",
    "gomemcache", "spymemcached", "spymemcached-ketama", "django", "laravel", NULL};
/* clang-format on */

const char *client_name(enum client client)
{
    return CLIENTS[client - 1];
}

/* Redis has no item flags, so a client there decodes every value. */
static bool parse_client(struct parser *parser, const config_setting_t *group, const char *text,
                         struct cache_config *cache)
{
    enum { DJANGO = CLIENT_SPYMEMCACHED_KETAMA, LARAVEL };
    unsigned index;
    if (!text)
        return true;
    if (!option_choose(parser, group, "client", text, CLIENTS, &index))
        return false;
    cache->framework = index >= DJANGO;
    cache->client = index == DJANGO ? CLIENT_PYMEMCACHE : index == LARAVEL ? CLIENT_PHP : index + 1;
    if (cache->framework || cache->kind == CACHE_REDIS)
        cache->encoding = client_encoding(cache->client);
    return true;
}

/* Cuts the weight off host:port:weight, [IPv6]:port:weight or /socket:weight. */
static unsigned cut_weight(char *server)
{
    const char *bracket = strrchr(server, ']');
    char *last = strrchr(bracket ? bracket : server, ':'), *end;
    const char *first = strchr(bracket ? bracket : server, ':');
    if (!last || !isdigit((uint8_t)last[1]) ||
        (server[0] != '/' && (first == last || first + 1 == last || strchr(first + 1, ':') != last)))
        return 1;
    unsigned long weight = strtoul(last + 1, &end, 10);
    *last = '\0';
    return *end || weight > MAX_WEIGHT ? 0 : (unsigned)weight;
}

static bool parse_servers(struct parser *parser, const config_setting_t *group, struct texts servers, int64_t port,
                          struct cache_config *cache)
{
    cache->weights = parser_own(parser, xcalloc(servers.count, sizeof *cache->weights));
    for (size_t i = 0; i < servers.count; i++) {
        cache->weights[i] = cache->kind == CACHE_MEMCACHED ? cut_weight(servers.at[i]) : 1;
        if (cache->weights[i] == 0)
            return REJECT(parser, group, "servers", "the weight of %s must be from 1 to %d", servers.at[i], MAX_WEIGHT);
        if (cache->weights[i] > 1 && (cache->client == CLIENT_PYMEMCACHE || !cache->client))
            return REJECT(parser, group, "servers", "%s has a weight, which needs a client that has weights",
                          servers.at[i]);
    }
    return parse_addresses(parser, group, "servers", servers, port, &cache->servers);
}

static bool ask_for_prefix(struct parser *parser, const config_setting_t *group, const char *framework, bool is_redis)
{
    struct buf advice = {0};
    framework_add_advice(&advice, framework, is_redis);
    advice.size--;
    for (char *end; (end = strchr(buf_text(&advice), '\n'));)
        *end = ' ';
    parser_blame(parser, group, "client",
                 "%s puts a prefix on every key: set prefix to it, or to \"\" if the rules' keys have it. %s",
                 framework, buf_text(&advice));
    buf_free(&advice);
    return false;
}

static bool finish_remote(struct parser *parser, const config_setting_t *group, const struct written *written,
                          int64_t port, struct cache_config *cache)
{
    bool valid = check_tls_options(parser, group, &cache->tls);
    cache->prefix = slice_of(written->prefix ? written->prefix : "");
    if (cache->prefix.size > LONGEST_PREFIX || (cache->kind != CACHE_REDIS && cache->prefix.size > 0 &&
                                                !memcached_is_key(cache->prefix.data, cache->prefix.size)))
        valid = REJECT(parser, group, "prefix", "prefix has at most %d bytes, and no space or control character",
                       LONGEST_PREFIX);
    if (cache->user && !secret_is_given(&cache->password))
        valid = REJECT(parser, group, "user", "a user needs a password");
    if (!parse_client(parser, group, written->client, cache))
        return false;
    if (cache->framework && !written->prefix)
        valid = ask_for_prefix(parser, group, written->client, cache->kind == CACHE_REDIS);
    return parse_servers(parser, group, written->servers, port, cache) &&
           read_prefix_key(parser, group, written->prefix, written->prefix_key, cache) && valid;
}

static bool read_embedded(struct parser *parser, const config_setting_t *group, struct cache_config *cache)
{
    struct written written = {0};
    char *listen;
    const struct option options[] = {
        COMMON_OPTIONS(cache, &written, "embedded"),
        {"listen", OPTION_TEXT, &listen, .fallback = "127.0.0.1:11211"},
        {"memory", OPTION_SIZE, &cache->memory, "256MB", "4MB", .highest = "1024GB"},
        {"threads", OPTION_NUMBER, &cache->threads, NULL, "1", .highest = "64"},
        {"warm_restart", OPTION_FLAG, .target = &cache->warm_restart},
        {"client", OPTION_TEXT, .target = &written.client},
        {0},
    };
    cache->kind = CACHE_EMBEDDED;
    cache->warm_restart = true;
    cache->prefix = slice_of("");
    cache->weights = parser_own(parser, xcalloc(1, sizeof *cache->weights));
    return options_read(parser, group, options) && parse_client(parser, group, written.client, cache) &&
           parse_addresses(parser, group, "listen", (struct texts){&listen, 1}, 0, &cache->servers);
}

static bool read_memcached(struct parser *parser, const config_setting_t *group, struct cache_config *cache)
{
    struct written written = {0};
    const struct option options[] = {COMMON_OPTIONS(cache, &written, "memcached"),
                                     REMOTE_OPTIONS(cache, &written),
                                     LOGIN_OPTIONS(cache, &written),
                                     {0}};
    cache->kind = CACHE_MEMCACHED;
    if (!options_read(parser, group, options) || !check_secret(parser, group, "password", &cache->password))
        return false;
    if (secret_is_given(&cache->password) && !cache->user)
        return REJECT(parser, group, "password", "memcached's login needs a user too");
    return finish_remote(parser, group, &written, MEMCACHED_PORT, cache);
}

static bool read_redis(struct parser *parser, const config_setting_t *group, struct cache_config *cache)
{
    struct written written = {0};
    const struct option options[] = {
        COMMON_OPTIONS(cache, &written, "redis"),
        REMOTE_OPTIONS(cache, &written),
        LOGIN_OPTIONS(cache, &written),
        {"db", OPTION_NUMBER, &cache->db, "0", "0", .highest = "1000000"},
        {"publish", OPTION_TEXT, .target = &cache->publish},
        {"cluster", OPTION_FLAG, .target = &cache->cluster},
        {"sentinel", OPTION_TEXT, .target = &cache->sentinel},
        {"sentinel_user", OPTION_TEXT, .target = &cache->sentinel_user},
        {"sentinel_password", OPTION_TEXT, .target = &cache->sentinel_password.text},
        {"sentinel_password_file", OPTION_TEXT, .target = &cache->sentinel_password.file},
        {0},
    };
    cache->kind = CACHE_REDIS;
    if (!options_read(parser, group, options) || !check_secret(parser, group, "password", &cache->password) ||
        !check_secret(parser, group, "sentinel_password", &cache->sentinel_password))
        return false;
    if (cache->cluster && (cache->sentinel || cache->db || cache->proxy))
        return REJECT(parser, group, "cluster", "a cluster has no sentinel, db or proxy: remove one or the other");
    if (cache->sentinel && cache->proxy)
        return REJECT(parser, group, "proxy", "a proxy follows Sentinel by itself: remove sentinel or proxy");
    if (written.servers.count > 1 && !cache->cluster && !cache->sentinel)
        return REJECT(parser, group, "servers",
                      "several Redis servers need cluster = true, or sentinel = \"the master's "
                      "name\"; for separate servers, list a cache for each");
    return finish_remote(parser, group, &written, cache->sentinel ? SENTINEL_PORT : REDIS_PORT, cache);
}

/* Takes "http://" or "https://" off each server, and a last slash. */
static bool cut_schemes(struct parser *parser, const config_setting_t *group, struct texts servers, bool *tls)
{
    size_t plain = 0;
    for (char **server = servers.at; server < servers.at + servers.count; server++) {
        bool is_secure = strncasecmp(*server, "https://", 8) == 0;
        if (!is_secure && strncasecmp(*server, "http://", 7) != 0)
            continue;
        *server += 7 + is_secure;
        *tls = *tls || is_secure;
        plain += !is_secure;
        char *slash = strchr(*server, '/');
        if (slash && (slash[1] || slash == *server))
            return REJECT(parser, group, "servers", "a server is a scheme, a host and a port: put the rest in path");
        if (slash)
            *slash = '\0';
    }
    return !*tls || plain == 0 || REJECT(parser, group, "servers", "a cache is all http or all https: list two caches");
}

static bool has_control_character(const char *text)
{
    for (; text && *text; text++)
        if (iscntrl((uint8_t)*text))
            return true;
    return false;
}

static bool check_request(struct parser *parser, const config_setting_t *group, const struct http_config *http)
{
    bool names_key = strstr(http->path, "{key}") || strstr(http->body, "{key}");
    if (!http->method[0] || http->method[strspn(http->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-")] ||
        strcmp(http->method, "HEAD") == 0)
        return REJECT(parser, group, "method", "method is a word in capitals, such as \"PURGE\", \"BAN\" or \"POST\"");
    if (has_control_character(http->path) || strchr(http->path, ' ') ||
        (http->path[0] != '/' && strncmp(http->path, "{key}", 5) != 0))
        return REJECT(parser, group, "path", "path starts with / or {key}, and has no space");
    if (has_control_character(http->host))
        return REJECT(parser, group, "host", "host is a name on one line");
    for (size_t i = 0; i < http->headers.count; i++) {
        const char *header = http->headers.at[i];
        if (has_control_character(header) || strcspn(header, " :") == 0 || header[strcspn(header, " :")] != ':')
            return REJECT(parser, group, "headers", "header %zu is not \"Name: value\" on one line", i + 1);
        if (strncasecmp(header, "Host:", 5) == 0 || strncasecmp(header, "Content-Length:", 15) == 0)
            return REJECT(parser, group, "headers",
                          "stoker sends Host and Content-Length itself: for the first, set host");
        names_key = names_key || strstr(header, "{key}");
    }
    return names_key ||
           REJECT(parser, group, NULL, "the request never says what to purge: put {key} in path, headers or body");
}

static bool read_http(struct parser *parser, const config_setting_t *group, struct cache_config *cache)
{
    struct written written = {0};
    struct http_config *http = &cache->http;
    const struct option options[] = {
        COMMON_OPTIONS(cache, &written, "http"),
        REMOTE_OPTIONS(cache, &written),
        {"method", OPTION_TEXT, &http->method, .fallback = "PURGE"},
        {"path", OPTION_TEXT, &http->path, .fallback = "{key}"},
        {"host", OPTION_TEXT, .target = &http->host},
        {"headers", OPTION_TEXTS, .target = &http->headers},
        {"body", OPTION_TEXT, &http->body, .fallback = ""},
        {"concurrency", OPTION_NUMBER, &http->concurrency, "4", "1", .highest = "64"},
        {0},
    };
    cache->kind = CACHE_HTTP;
    return options_read(parser, group, options) && cut_schemes(parser, group, written.servers, &cache->tls.enabled) &&
           check_request(parser, group, http) &&
           finish_remote(parser, group, &written, cache->tls.enabled ? 443 : 80, cache);
}

static bool read_cache(struct parser *parser, const config_setting_t *group, struct cache_config *cache)
{
    const char *type = "";
    config_setting_lookup_string(group, "type", &type);
    if (strcasecmp(type, "embedded") == 0)
        return read_embedded(parser, group, cache);
    if (strcasecmp(type, "memcached") == 0)
        return read_memcached(parser, group, cache);
    if (strcasecmp(type, "redis") == 0 || strcasecmp(type, "valkey") == 0)
        return read_redis(parser, group, cache);
    if (strcasecmp(type, "http") == 0)
        return read_http(parser, group, cache);
    return REJECT(parser, group, "type",
                  "a cache's type is \"embedded\", \"memcached\", \"redis\" or \"http\", not \"%s\"", type);
}

static void read_default(struct parser *parser, struct cache_config *cache)
{
    config_t empty;
    config_init(&empty);
    read_embedded(parser, config_root_setting(&empty), cache);
    config_destroy(&empty);
}

/* A broken cache is taken for Redis, which suits every kind of rule, so that no rule is blamed for its mistake. */
static struct cache_config broken_cache(struct parser *parser, const char *name)
{
    return (struct cache_config){
        .is_broken = true, .name = parser_own(parser, xstrdup(name)), .kind = CACHE_REDIS, .prefix = slice_of("")};
}

static void read_listed(struct parser *parser, const config_setting_t *group, struct cache_config *cache)
{
    if (!read_cache(parser, group, cache)) {
        const char *name = cache->name;
        if (!name && !config_setting_lookup_string(group, "name", &name))
            name = "";
        *cache = broken_cache(parser, name);
    }
    cache->origin = parser_origin(parser, group);
    for (const struct cache_config *other = parser->config->caches; other < cache; other++)
        if (strcmp(cache->name, other->name) == 0 && (cache->name[0] || !cache->is_broken))
            parser_blame(parser, group, "name", "two caches are named \"%s\": rename one", cache->name);
}

void read_caches(struct parser *parser, const config_setting_t *setting, bool is_unreadable)
{
    struct config *config = parser->config;
    config->cache_count = setting ? groups_count(setting) : !is_unreadable;
    config->caches = parser_own(parser, xcalloc(config->cache_count + 1, sizeof *config->caches));
    config->caches[config->cache_count] = broken_cache(parser, "");
    if (!setting && !is_unreadable)
        read_default(parser, config->caches);
    if (setting && config->cache_count == 0)
        parser_blame(parser, setting, NULL, "caches is empty: list one, or leave it out for the embedded store");
    for (size_t i = 0; i < groups_count(setting); i++)
        read_listed(parser, groups_get(setting, i), &config->caches[i]);
}
