/* Asks a Redis server whether it can take stoker's writes, and for its identity. */
#pragma once

#include "cache/protocol.h"

/* Fails for a server that shows nothing by which a restart could be noticed. */
bool redis_probe(struct link *link, struct server_info *info, struct error *error);
