/* Names for targets and routes that outlast a run, and that a config which is not yet in use can give too. */
#pragma once

#include "cache/setup.h"
#include "rules/rule.h"

/* What the checkpoint calls a cache server. The caller frees it. */
char *target_name(struct cache_server server);

/* A set of routes, each by its rule and its server. A zeroed struct is empty; free `hashes`. */
struct route_names {
    uint64_t *hashes;
    size_t count;
};

void route_names_add(struct route_names *names, struct cache_server server, const struct rule *rule);
bool route_names_have(const struct route_names *names, const char *target, const struct rule *rule);
