/* Which rule reads a key through. A store's threads ask this at every miss and every write of a client. */
#pragma once

#include "cache/cache.h"
#include "rules/pattern.h"
#include "store/fills.h"

struct through_keys;

/* Becomes the finder of the cache's fills, so free it only after the cache is closed. */
struct through_keys *through_keys_new(const struct cache *cache);
void through_keys_free(struct through_keys *keys);

/* Copies the pattern, which is NULL if the rule covers no key. Where rules overlap, the lowest index wins. */
void through_keys_set(struct through_keys *keys, unsigned index, const struct pattern *pattern, struct fill_rule *rule);
