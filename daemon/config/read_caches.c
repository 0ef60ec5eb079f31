#include "base/alloc.h"
#include "config/sections.h"

enum { MEMCACHED_PORT = 11211 };

static bool read_embedded(struct reader *reader, const config_setting_t *group, struct cache_config *cache)
{
    char *type, *listen;
    const struct option options[] = {
        {"name", OPTION_TEXT, &cache->name, .fallback = "embedded"},
        {"type", OPTION_TEXT, .target = &type},
        {"listen", OPTION_TEXT, &listen, .fallback = "127.0.0.1:11211"},
        {"memory", OPTION_SIZE, &cache->memory, "256MB", "4MB", .highest = "1024GB"},
        {0},
    };
    cache->kind = CACHE_EMBEDDED;
    return options_read(reader, group, options) &&
           parse_addresses(reader, group, "listen", (struct texts){&listen, 1}, 0, &cache->servers);
}

static bool read_memcached(struct reader *reader, const config_setting_t *group, struct cache_config *cache)
{
    char *type;
    struct texts servers = {0};
    const struct option options[] = {
        {"name", OPTION_TEXT, &cache->name, .fallback = "memcached"},
        {"type", OPTION_TEXT, .target = &type},
        {"servers", OPTION_TEXTS, &servers, .required = true},
        {0},
    };
    cache->kind = CACHE_MEMCACHED;
    return options_read(reader, group, options) &&
           parse_addresses(reader, group, "servers", servers, MEMCACHED_PORT, &cache->servers);
}

static bool read_cache(struct reader *reader, const config_setting_t *group, struct cache_config *cache)
{
    const char *type = "";
    config_setting_lookup_string(group, "type", &type);
    if (strcasecmp(type, "embedded") == 0)
        return read_embedded(reader, group, cache);
    if (strcasecmp(type, "memcached") == 0)
        return read_memcached(reader, group, cache);
    return REJECT(reader, group, "type", "a cache's type is \"embedded\" or \"memcached\", not \"%s\"", type);
}

static bool read_default(struct reader *reader, struct cache_config *cache)
{
    config_t empty;
    config_init(&empty);
    bool valid = read_embedded(reader, config_root_setting(&empty), cache);
    config_destroy(&empty);
    return valid;
}

bool read_caches(struct reader *reader, const config_setting_t *setting)
{
    struct config *config = reader->config;
    config->cache_count = setting ? groups_count(setting) : 1;
    config->caches = reader_own(reader, xcalloc(config->cache_count, sizeof *config->caches));
    if (!setting)
        return read_default(reader, config->caches);
    if (config->cache_count == 0)
        return REJECT(reader, setting, NULL, "caches is empty: list one, or leave it out for the embedded store");
    for (size_t i = 0; i < config->cache_count; i++) {
        if (!read_cache(reader, groups_get(setting, i), &config->caches[i]))
            return false;
        for (size_t j = 0; j < i; j++)
            if (strcmp(config->caches[i].name, config->caches[j].name) == 0)
                return REJECT(reader, groups_get(setting, i), "name", "two caches are named \"%s\": rename one",
                              config->caches[i].name);
    }
    return true;
}
