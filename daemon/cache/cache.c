#include "cache/cache.h"

#include "cache/embedded.h"
#include "cache/memcached.h"
#include "cache/pipeline.h"

struct cache *cache_open(const struct cache_config *config, size_t server, int bell, struct error *error)
{
    return config->kind == CACHE_EMBEDDED ? embedded_open(config, error) : pipeline_open(config, server, bell);
}

bool cache_key_fits(const struct cache_config *config, struct slice key)
{
    (void)config;
    return memcached_key_fits(key);
}
