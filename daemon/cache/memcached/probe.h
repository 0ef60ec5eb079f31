/* Asks a memcached server for its identity, its limits, and what it can do. */
#pragma once

#include "cache/protocol.h"

/* Fails for a server that shows nothing by which a restart could be noticed. */
bool memcached_probe(struct link *link, struct server_info *info, struct error *error);

/* These read a server's statistics, each of which is a line feed, a name, a space and a value. */
struct identity memcached_identity(struct buf *stats);
int64_t memcached_clock_offset(struct buf *stats);

/* A TTL as the server must be told it. */
int64_t memcached_expiry(uint32_t ttl, const struct server_info *info);
