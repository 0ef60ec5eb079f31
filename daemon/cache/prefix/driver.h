/*
 * The driver of a server whose cache has a prefix key. It takes only deletes.
 *
 * A delete waits for a read of the prefix key that began after it was sent, and then goes out under that prefix. An
 * application reads the prefix before it stores anything under it. So whatever was stored before the delete lies under
 * that prefix, or under a retired one, and each pass does just what it does under a fixed prefix. So a new prefix
 * needs no resync. Only one that comes back does; see tracker.h.
 */
#pragma once

#include "cache/cache.h"

struct cache *prefix_driver_open(struct cache_server server, int wakeup);
