/* A command, and what main() hands to it. */
#pragma once

#include <stdlib.h>

#include "rules/rules.h"

#define DEFAULT_CONFIG "stoker.conf"

enum { EXIT_PROBLEM = 1, EXIT_USAGE = 2 };

struct invocation {
    const char *config_path;
    const struct config *config; /* NULL unless the command is CONFIG_LOADED */
    struct rules *rules;
    struct pairs options; /* as given; a switch has empty text */
    struct texts words;
};

enum config_use {
    CONFIG_LOADED, /* main() loads the file and its rules, and refuses any mistake */
    CONFIG_NAMED,  /* the command reads the file itself */
    CONFIG_UNUSED,
};

struct command {
    const char *name, *summary, *help;
    const char *options; /* beside --config and --help, with spaces between. One that takes a value ends in '='. */
    int (*run)(const struct invocation *invocation); /* returns the exit status */
    enum config_use config;
    bool takes_words;
};

extern const struct command INIT_COMMAND, CHECK_COMMAND, RUN_COMMAND, STATUS_COMMAND, WAIT_COMMAND, TAIL_COMMAND,
    EXPLAIN_COMMAND, VERIFY_COMMAND, RESYNC_COMMAND, FLUSHED_COMMAND;

/* The option's value; NULL if it was not given. */
const char *command_option(const struct invocation *invocation, const char *name);
/* These leave the result alone if the option was not given. */
bool command_count(const struct invocation *invocation, const char *name, size_t *count, struct error *error);
bool command_duration(const struct invocation *invocation, const char *name, int64_t *duration_ms, struct error *error);

/*
 * Returns a descriptor from which SIGINT, SIGTERM and optionally SIGHUP are read, and blocks them. Call it before any
 * thread starts, so that each inherits the mask.
 */
int command_catch_signals(bool with_hangup);

static inline int command_status(enum error_kind kind)
{
    return kind == ERROR_CONFIG ? EXIT_USAGE : EXIT_PROBLEM;
}

/* Prints the error, and gives the exit status for it. */
int command_fail(const struct error *error);
