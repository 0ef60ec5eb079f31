/* Rules, as a person names them on the command line. */
#pragma once

#include "config/config.h"

/* The first key of the rule with this name; or NULL, with an error that suggests the nearest. */
const struct rule_config *naming_find_rule(const struct config *config, const char *name, struct error *error);

/* The rule's action, as the config spells it. */
const char *naming_action(const struct rule_config *rule);
