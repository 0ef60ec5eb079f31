/* Getting through to the right Redis server, and telling whether it is still that. */
#pragma once

#include "cache/protocol.h"

/* With Sentinel, `address` is passed over for that of the master. */
bool redis_connect(struct link *link, const struct cache_setup *setup, const struct address *address,
                   struct error *error);
bool redis_ping(struct link *link, struct error *error);
/* Fails if Sentinel names another master than the one at the link. */
bool redis_is_still_master(const struct link *link, struct error *error);
