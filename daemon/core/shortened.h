/*
 * Keys that the application's client has shortened, as a listing shows them. Such a key has lost its end, so it tells
 * neither its row nor, for certain, its rule. It counts as a rule's if it starts as one of that rule's keys can.
 */
#pragma once

#include "cache/memcached/keys.h"
#include "rules/pattern.h"

static inline bool shortened_matches(const struct cache_config *cache, const struct pattern *pattern, struct slice key)
{
    struct slice head;
    return client_key_is_shortened(cache, key, &head) && pattern_match_head(pattern, head);
}
