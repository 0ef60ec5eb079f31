/* Getting through to the right Redis server, and telling whether it is still that. */
#pragma once

#include "cache/protocol.h"

/* With Sentinel, `address` is passed over for that of the master. */
bool redis_connect(struct link *link, const struct cache_setup *setup, const struct address *address,
                   struct error *error);
bool redis_ping(struct link *link, struct error *error);
bool redis_probe(struct link *link, struct facts *facts, struct error *error);
