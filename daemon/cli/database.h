/* The source, for commands that read its tables. */
#pragma once

#include "catalog/catalog.h"
#include "cli/command.h"

/* Chooses the server as the daemon would, and connects with a timeout that is long enough for a scan. */
struct sql *database_connect(const struct config *config, struct server *server, struct error *error);
/* The same, and binds the rules to their tables. The catalog starts zeroed; free it even if this fails. */
struct sql *database_open(const struct invocation *invocation, struct server *server, struct catalog *catalog,
                          struct error *error);
