/* What main() hands to a command. */
#pragma once

#include <stdlib.h>

#include "rules/rules.h"

enum { EXIT_PROBLEM = 1, EXIT_USAGE = 2 };

struct invocation {
    const struct config *config;
    struct rules *rules;
    const char *rule;  /* --rule, or NULL */
    const char *cache; /* --cache, or NULL */
    size_t sample;     /* --sample, or 0 */
    bool json, repair;
};

/* Each returns the exit status. */
int command_run(const struct invocation *invocation);
int command_verify(const struct invocation *invocation);
int command_flushed(const struct invocation *invocation);

/* Prints the error, and gives the exit status for it. */
int command_fail(const struct error *error);
