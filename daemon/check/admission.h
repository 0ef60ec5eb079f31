/* What the daemon asks of rules before it takes them on. */
#pragma once

#include "engine/engine.h"

/* At the first attach, once the catalog is loaded. Logs warnings, and fails on what stops the start. */
bool admission_check(struct engine *engine, struct sql *sql, struct error *error);

/*
 * For a reload: the same for a config that is not yet in use, on a catalog of its own. It may wait for servers. As at a
 * restart, a rule that is in `running` already may be broken. Once the rules are taken, pass `unsurveyed` to
 * routes_hold().
 */
bool admission_try_reload(const struct config *config, const struct config *running, const struct server *server,
                          struct route_ids *unsurveyed, struct error *error);
/* The same for a draft of a config, but with no look at the keys that its caches hold. */
bool admission_try(const struct config *config, const struct server *server, struct error *error);
