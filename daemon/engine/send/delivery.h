/* The dispatch's side that faces the caches: it hands them effects, and owes whatever they may have missed. */
#pragma once

#include "engine/send/dispatch.h"

/* `effect` has a route as its origin. An EFFECT_REREAD is sent as a delete. */
void delivery_send(struct dispatch *dispatch, uint32_t target, const struct effect *effect);
/* If it is an EFFECT_REREAD, leaves it for a job. */
void delivery_queue_reread(struct dispatch *dispatch, const struct effect *effect);
/* Reads a cache's replies, and acts on its news. */
void delivery_serve(struct dispatch *dispatch, uint32_t target, int64_t now_ms);

static inline bool cache_is_alive(const struct cache *cache)
{
    return cache->up || cache->partly_up;
}
