#include "cache/cache.h"

#include "cache/embedded.h"
#include "cache/http/purger.h"
#include "cache/memcached/dual.h"
#include "cache/memcached/keys.h"
#include "cache/pipeline.h"
#include "cache/redis/cluster.h"

struct cache *cache_open(struct cache_spot spot, int wakeup, struct error *error)
{
    const struct cache_config *config = spot.setup->config;
    if (config->kind == CACHE_EMBEDDED)
        return embedded_open(config, error);
    if (config->kind == CACHE_HTTP)
        return purger_open(spot, wakeup);
    if (client_has_binary_keys(config))
        return dual_open(spot.setup, cache_spot_address(spot), wakeup);
    return config->cluster ? cluster_open(spot.setup, wakeup)
                           : pipeline_open(spot.setup, protocol_of(config), cache_spot_address(spot), wakeup, NULL);
}
