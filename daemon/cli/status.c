#include <stdio.h>

#include "cli/ask.h"

static int run(const struct invocation *invocation)
{
    struct buf page = {0};
    struct error error;
    enum answer answer = ask_daemon(invocation->config, &(struct question){.path = "/summary"}, &page, &error);
    if (answer <= ANSWER_NO && command_option(invocation, "json") &&
        ask_daemon(invocation->config, &(struct question){.path = "/status"}, &page, &error) != ANSWER_YES)
        answer = ANSWER_FAILED;
    if (answer <= ANSWER_NO)
        fputs(buf_text(&page), stdout);
    buf_free(&page);
    return answer == ANSWER_YES ? EXIT_SUCCESS : answer == ANSWER_NO ? EXIT_PROBLEM : command_fail(&error);
}

const struct command STATUS_COMMAND = {
    "status", "show how the running daemon is doing",
    "Usage: stoker status -c FILE [--json]\n\n"
    "Shows the daemon's health, its place in the binlog, and the state of each rule. Exits 1 if it is unhealthy.\n\n"
    "  -c, --config FILE  the daemon's config file\n"
    "      --json         print what /status gives\n",
    "json", .run = run};
