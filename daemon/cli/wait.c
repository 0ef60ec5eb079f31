#include <stdio.h>

#include "base/clock.h"
#include "cli/ask.h"

enum { USUAL_MS = 30000, LONGEST_MS = 3600 * 1000 };

static bool wait_for_commit(const char *state_dir, const char *gtid, int64_t timeout_ms, struct error *error)
{
    char timeout[32];
    struct buf reasons = {0};
    timeout_ms = timeout_ms < 0 ? 0 : timeout_ms < LONGEST_MS ? timeout_ms : LONGEST_MS;
    snprintf(timeout, sizeof timeout, "%lldms", (long long)timeout_ms);
    struct question question = {"/wait", .gtid = gtid, .timeout = timeout, .patience_ms = timeout_ms};
    enum answer answer = ask_daemon_in(state_dir, &question, &reasons, error);
    if (answer == ANSWER_NO)
        error_set(error, ERROR_REFUSED, "gave up waiting:\n%.*s", (int)reasons.size - 1, buf_text(&reasons));
    buf_free(&reasons);
    return answer == ANSWER_YES;
}

static bool wait_as_asked(const struct invocation *invocation, const char *state_dir, struct error *error)
{
    bool ready = command_option(invocation, "ready");
    const char *gtid = invocation->words.count > 0 ? invocation->words.at[0] : command_option(invocation, "gtid");
    int64_t timeout_ms = ready ? INT64_MAX : USUAL_MS, began_ms = clock_ms();
    if (invocation->words.count > 1)
        return MISCONFIGURED(error, "wait takes one GTID set: put it in quotes");
    return command_duration(invocation, "timeout", &timeout_ms, error) &&
           (!ready || ask_until_ready(state_dir, timeout_ms, true, error)) &&
           ((ready && !gtid) || wait_for_commit(state_dir, gtid, timeout_ms - (clock_ms() - began_ms), error));
}

/* While the daemon runs, only `state_dir` matters. So a second shell or a deploy script needs no password to wait. */
static int run(const struct invocation *invocation)
{
    struct problems problems = {.path = invocation->config_path};
    struct error error;
    struct config *config = config_salvage(&problems);
    bool can_ask = (problems.count > 0 && ask_finds_daemon(config)) ||
                   (problems_conclude(&problems, &error) && ask_has_source(config, &error));
    int status = can_ask && wait_as_asked(invocation, config->state_dir, &error) ? EXIT_SUCCESS : command_fail(&error);
    problems_free(&problems);
    config_free(config);
    return status;
}

const struct command WAIT_COMMAND = {
    "wait",
    "wait until commits are in the caches, or the caches are warm",
    "Usage: stoker wait [-c FILE] [--gtid GTID] [--ready] [--timeout DURATION]\n\n"
    "Returns once everything committed so far is in the caches. Exits 1 if the time is up first.\n\n"
    "  -c, --config FILE       the daemon's config file (stoker.conf)\n"
    "      --gtid GTID         wait only for this GTID, or set of them\n"
    "      --ready             wait instead until the daemon runs, with no resync or prefill pending\n"
    "      --timeout DURATION  30s by default; with --ready, none\n",
    "gtid= ready timeout=",
    .run = run,
    .config = CONFIG_NAMED,
    .takes_words = true};
