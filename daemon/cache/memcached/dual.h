/*
 * A memcached server whose client can store keys that the text protocol cannot name. It has a text pipeline, and from
 * the first such key on a binary one. A key always takes the same one, so its changes stay in order.
 */
#pragma once

#include "cache/cache.h"

struct cache *dual_open(const struct cache_setup *setup, const struct address *address, int wakeup);
