/* Asks a Redis server whether it can take stoker's writes, and for its identity. */
#pragma once

#include "cache/protocol.h"

/* Fails for a server that shows nothing by which a restart could be noticed. */
bool redis_probe(struct link *link, struct server_info *info, struct error *error);
/* See browse_try_scripts(). Fails only if the link does. */
bool redis_try_scripts(struct link *link, struct slice key, struct error *refusal, struct error *error);
