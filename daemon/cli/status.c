#include <stdio.h>

#include "cli/ask.h"

static int show(const struct invocation *invocation, const struct config *config)
{
    struct buf page = {0};
    struct error error;
    enum answer answer = ask_daemon_in(config->state_dir, &(struct question){.path = "/summary"}, &page, &error);
    if (answer <= ANSWER_NO && command_option(invocation, "json") &&
        ask_daemon_in(config->state_dir, &(struct question){.path = "/status"}, &page, &error) != ANSWER_YES)
        answer = ANSWER_FAILED;
    if (answer <= ANSWER_NO)
        fputs(buf_text(&page), stdout);
    buf_free(&page);
    return answer == ANSWER_YES ? EXIT_SUCCESS : answer == ANSWER_NO ? EXIT_PROBLEM : command_fail(&error);
}

/* A mistake in the config is reported, but the daemon is still asked: that needs only `state_dir`. */
static int run(const struct invocation *invocation)
{
    struct problems problems = {.path = invocation->config_path};
    struct error error;
    struct config *config = config_salvage(&problems);
    bool has_daemon = ask_finds_daemon(config);
    int status = problems_conclude(&problems, &error) ? EXIT_SUCCESS : command_fail(&error);
    if (status == EXIT_SUCCESS && !ask_has_source(config, &error))
        status = command_fail(&error);
    else if (config && (status == EXIT_SUCCESS || has_daemon))
        status = show(invocation, config);
    problems_free(&problems);
    config_free(config);
    return status;
}

const struct command STATUS_COMMAND = {
    "status",
    "show how the running daemon is doing",
    "Usage: stoker status [-c FILE] [--json]\n\n"
    "Shows the daemon's health, its place in the binlog, and the state of each rule. Exits 1 if it is unhealthy.\n\n"
    "  -c, --config FILE  the daemon's config file (stoker.conf)\n"
    "      --json         print what /status gives\n",
    "json",
    .run = run,
    .config = CONFIG_NAMED};
