/*
 * What the daemon asks of rules before it takes them on. Each function waits for servers, logs warnings, and fails on
 * what should stop the rules. `held` gets the new routes whose keys could not be checked in time: once the core has the
 * rules, pass it to core_hold_routes().
 */
#pragma once

#include "catalog/catalog.h"
#include "core/checkpoint.h"
#include "core/route_names.h"

/*
 * For the first attach, once the catalog is loaded. `resumed` is the checkpoint that the daemon starts from, and is
 * empty if there is none. A rule that it has on all of the rule's servers ran before, and may be broken.
 */
bool admission_check(const struct config *config, struct sql *sql, const struct server *server,
                     const struct catalog *catalog, const struct checkpoint *resumed, struct route_names *held,
                     struct error *error);
/* For a reload: checks a config that is not yet in use, on a catalog of its own. A rule in `running` may be broken. */
bool admission_try_reload(const struct config *config, const struct config *running, const struct server *server,
                          struct route_names *held, struct error *error);
/* The same for a draft of a config, but with no look at the keys that its caches hold. */
bool admission_try(const struct config *config, const struct server *server, struct error *error);
