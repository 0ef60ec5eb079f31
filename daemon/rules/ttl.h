/* How long a stored value lives. */
#pragma once

#include "config/config.h"
#include "model/row.h"

/* Whether the column can be a `ttl_column`. */
bool ttl_check_column(const struct column *column, struct error *error);

/*
 * Sets the TTL of a set or a replace, or makes it a delete if its time is over. `column` is the rule's `ttl_column`,
 * or NULL, and `value` the row's there.
 */
void ttl_apply(const struct rule_config *rule, const struct column *column, const struct value *value,
               struct effect *effect);
