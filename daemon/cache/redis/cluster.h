/*
 * A Redis cluster as one cache, with a pipeline to each master.
 *
 * Each key's operations must land in order, though its slot may move. So the map of slots changes only in a pause:
 * after a redirect, or a change of topology, new operations wait until every live master has answered all it was
 * sent. Then the redirected commands go out again, with those of dead masters, and then the waiting ones.
 */
#pragma once

#include "cache/cache.h"

struct cache *cluster_open(const struct cache_setup *setup, int wakeup);
