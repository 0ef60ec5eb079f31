/* The consistent-hashing rings that libmemcached does not build the same way. */
#pragma once

#include "config/config.h"

struct ring_point {
    uint32_t hash, server;
};

/* A zeroed struct is empty; free `points`. */
struct ring {
    struct ring_point *points; /* sorted */
    size_t count;
};

void ring_of_dalli(struct ring *ring, const struct cache_config *config);
/* Resolves host names, as the client puts their addresses in its points. */
bool ring_of_spymemcached(struct ring *ring, const struct cache_config *config, struct error *error);

/* These give the server of the nearest point, going round. */
size_t ring_at_or_before(const struct ring *ring, uint32_t hash);
size_t ring_at_or_after(const struct ring *ring, uint32_t hash);
