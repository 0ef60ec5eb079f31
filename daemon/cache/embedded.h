/* The embedded store as a cache: a write is done, and acknowledged, when send() returns. */
#pragma once

#include "cache/cache.h"

/* Also starts the store's server. */
struct cache *embedded_open(const struct cache_config *config, struct error *error);
