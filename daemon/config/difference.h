/* What a reload cannot change. Every option is recorded as its table is read, so a new one needs no code here. */
#pragma once

#include "config/option.h"

/* Adds an option of `group` to the digest of its top-level setting. `has_value` is whether its target has been set. */
void difference_record(struct config *config, const config_setting_t *group, const struct option *option,
                       bool has_value);

/* The name of a top-level setting, other than `rules`, that two configs do not agree on; or NULL. */
const char *config_difference(const struct config *a, const struct config *b);
