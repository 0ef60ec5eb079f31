/*
 * An HTTP cache, to which every operation is a purge. Purges may land in any order, so several workers share one queue,
 * each with a connection of its own. A worker keeps trying its key until the server has taken it.
 */
#pragma once

#include "cache/cache.h"

struct cache *purger_open(const struct cache_setup *setup, const struct address *address, int wakeup);
