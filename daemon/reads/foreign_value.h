/* Tells whether a cached value is in an encoding that a rule would not write, by its first bytes and its item flags. */
#pragma once

#include "config/config.h"

/*
 * Returns what such values are, as in "Ruby's Marshal data", or NULL if whoever reads this value could read the rule's
 * too. `flags` is 0 for Redis, which has none.
 */
const char *foreign_value(const struct cache_config *cache, const struct rule_config *rule, struct slice value,
                          uint32_t flags);

/* Whether the rule may have written the value all the same, as it stores a column's text, which can be in any encoding.
 */
bool value_may_be_column(const struct cache_config *cache, const struct rule_config *rule, struct slice value,
                         uint32_t flags);
