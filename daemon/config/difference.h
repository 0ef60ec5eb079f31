#pragma once

#include "config/config.h"

/* The name of a top-level setting, other than `rules`, that two configs do not agree on; or NULL. */
const char *config_difference(const struct config *a, const struct config *b);
