#include <stdio.h>

#include "cli/ask.h"
#include "cli/naming.h"
#include "cli/resync_preview.h"

/* The rules that were asked for: those in the arguments, and then that of --rule. Returns NULL after the last. */
static const char *named_rule(const struct invocation *invocation, size_t index)
{
    const struct texts *words = &invocation->words;
    return index < words->count ? words->at[index] : index == words->count ? command_option(invocation, "rule") : NULL;
}

bool resync_takes_rule(const struct invocation *invocation, const struct rule_config *rule)
{
    bool named = !named_rule(invocation, 0);
    for (size_t i = 0; named_rule(invocation, i); i++)
        named = named || strcmp(named_rule(invocation, i), rule->name) == 0;
    return named && rule->kind != RULE_OUTBOX;
}

bool resync_takes_cache(const struct invocation *invocation, const struct cache_config *cache)
{
    const char *name = command_option(invocation, "cache");
    return !name || strcmp(name, cache->name) == 0;
}

static bool check_rule(const struct invocation *invocation, const char *name, struct error *error)
{
    const struct config *config = invocation->config;
    const char *cache = command_option(invocation, "cache");
    if (name && !naming_find_rule(config, name, error))
        return false;
    for (const struct rule_config *rule = config->rules; rule < config->rules + config->rule_count; rule++)
        for (size_t i = 0;
             rule->kind != RULE_OUTBOX && (!name || strcmp(rule->name, name) == 0) && i < rule->cache_count; i++)
            if (resync_takes_cache(invocation, &config->caches[rule->caches[i]]))
                return true;
    return cache ? MISCONFIGURED(error, "no such rule uses a cache named \"%s\"", cache)
                 : MISCONFIGURED(error, "the config has no rule to resync");
}

static bool request_resync(const struct invocation *invocation, struct error *error)
{
    struct question question = {"/resync", .cache = command_option(invocation, "cache")};
    int64_t timeout_ms = INT64_MAX;
    bool waits = !command_option(invocation, "no-wait"),
         going = command_duration(invocation, "timeout", &timeout_ms, error);
    for (size_t i = 0; going && ((question.rule = named_rule(invocation, i)) || i == 0); i++)
        going = ask_daemon(invocation->config, &question, NULL, error) == ANSWER_YES;
    if (!going || (waits && !ask_until_ready(invocation->config->state_dir, timeout_ms, false, error)))
        return false;
    if (command_option(invocation, "json"))
        printf("{\"finished\":%s}\n", waits ? "true" : "false");
    else
        puts(waits ? "The resync is done." : "The resync is pending; see stoker status.");
    return true;
}

static int run(const struct invocation *invocation)
{
    struct error error;
    bool going = true;
    for (size_t i = 0; going && (named_rule(invocation, i) || i == 0); i++)
        going = check_rule(invocation, named_rule(invocation, i), &error);
    going = going && (command_option(invocation, "dry-run") ? resync_preview : request_resync)(invocation, &error);
    return going ? EXIT_SUCCESS : command_fail(&error);
}

const struct command RESYNC_COMMAND = {
    "resync",
    "have the running daemon repair keys from the database",
    "Usage: stoker resync [-c FILE] [RULE...] [--cache NAME] [--dry-run] [--no-wait] [--timeout DURATION] [--json]\n\n"
    "Has the daemon resync the rules, by default all: it rewrites the keys of those that store, and deletes the keys "
    "of\n"
    "the others. Returns once the daemon is ready again.\n\n"
    "  -c, --config FILE       the daemon's config file (stoker.conf)\n"
    "      --rule NAME         the same as RULE\n"
    "      --cache NAME        only in this cache\n"
    "      --dry-run           count the keys that it would take, and change nothing\n"
    "      --no-wait           return at once\n"
    "      --timeout DURATION  stop waiting after this long; the resync goes on\n"
    "      --json              print JSON\n",
    "rule= cache= dry-run no-wait timeout= json",
    .run = run,
    .takes_words = true};
