#pragma once

#include "cli/command.h"

/* Whether `stoker resync` was asked for this rule, and for this cache. */
bool resync_takes_rule(const struct invocation *invocation, const struct rule_config *rule);
bool resync_takes_cache(const struct invocation *invocation, const struct cache_config *cache);

/* Prints how many keys the resync would take, with a few of them. It needs no daemon, and changes nothing. */
bool resync_preview(const struct invocation *invocation, struct error *error);
