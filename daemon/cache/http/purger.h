/*
 * An HTTP cache, to which every operation is a purge. Purges may land in any order, so up to `concurrency` of them run
 * at once, through libcurl's multi interface. Each is tried again until the server has taken it.
 *
 * The backlog is what waits for a free slot. Purges that have one are not counted, so any window keeps all slots busy.
 * A monitor resolves the server's name, and notices an outage while there is nothing to purge.
 */
#pragma once

#include "cache/cache.h"

struct cache *purger_open(struct cache_server server, int wakeup);
