/*
 * A memcached server as a cache. Commands go out without waiting, and each reply retires the oldest effect of the
 * backlog. After a reconnect the whole backlog is sent again.
 */
#pragma once

#include "cache/cache.h"

struct cache *pipeline_open(const struct cache_config *config, size_t server, int bell);
