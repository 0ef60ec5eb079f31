/* Asks a memcached server for its identity, its limits, and what it can do. */
#pragma once

#include "cache/protocol.h"

/* Fails for a server that shows nothing by which a restart could be noticed. */
bool memcached_probe(struct link *link, struct facts *facts, struct error *error);
