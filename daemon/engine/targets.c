#include "engine/targets.h"

#include "base/alloc.h"

static bool open_cache(struct targets *targets, const struct cache_config *config, int wakeup, struct error *error)
{
    struct cache_setup *setup = &targets->setups[targets->setup_count++];
    if (!cache_setup_init(setup, config, error))
        return false;
    for (struct cache_server server = {setup, 0}; server.index < cache_server_count(config); server.index++) {
        struct cache *cache = cache_open(server, wakeup, error);
        if (!cache)
            return false;
        *APPEND(targets->at, targets->count) = (struct core_target){server, cache};
    }
    return true;
}

bool targets_open(struct targets *targets, const struct config *config, int wakeup, struct error *error)
{
    targets->setups = xcalloc(config->cache_count, sizeof *targets->setups);
    for (size_t i = 0; i < config->cache_count; i++)
        if (!open_cache(targets, &config->caches[i], wakeup, error))
            return false;
    return true;
}

void targets_close(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        struct cache *cache = targets->at[i].cache;
        if (cache)
            cache->driver->close(cache);
        targets->at[i].cache = NULL;
    }
}

void targets_free(struct targets *targets)
{
    targets_close(targets);
    for (size_t i = 0; i < targets->setup_count; i++)
        cache_setup_free(&targets->setups[i]);
    free(targets->setups);
    free(targets->at);
}

size_t targets_list_sockets(const struct targets *targets, struct pollfd *sockets)
{
    size_t count = 0;
    for (size_t i = 0; i < targets->count; i++)
        count += targets->at[i].cache->driver->sockets(targets->at[i].cache, sockets + count);
    return count;
}

bool targets_have_lasting_cache(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->at[i].cache->up && cache_can(targets->at[i].cache->config)->outlives_daemon)
            return true;
    return false;
}
