/* Which server of a pool has a key, exactly as the application's client reckons it. Safe from any thread. */
#pragma once

#include "config/config.h"

struct placement;

/* The config names a client, and must outlive the placement. */
struct placement *placement_new(const struct cache_config *config, struct error *error);
void placement_free(struct placement *placement);
/* The key has no prefix, and is one that the client takes. Gives an index into the config's servers. */
size_t placement_find(const struct placement *placement, struct slice key);
