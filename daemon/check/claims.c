#include "check/claims.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "base/spool.h"
#include "reads/key_survey.h"
#include "state/checkpoint_file.h"
#include "state/state_dir.h"

/* The short limit is for a restart, at which the rules that ran before are waiting. */
enum { LIMIT_MS = 30000, RESTART_LIMIT_MS = 2000 };

/* The embedded store is empty at a start, and is there only while a daemon runs. */
static bool may_have_keys(const struct inspection *inspection, const struct cache_config *cache)
{
    const char *state_dir = inspection->config->state_dir;
    if (cache->is_broken || cache_can(cache)->outlives_daemon)
        return !cache->is_broken;
    return !inspection->resumed && state_dir && (!inspection->is_thorough || state_dir_has_daemon(state_dir));
}

/* For each rule, whether the checkpoint has it on the target. A table that is new to a pattern makes no new rule, and
 * must not stop a start: the daemon surveys its keys later. */
static bool *find_established(const struct inspection *inspection, const struct checkpoint *saved,
                              struct cache_server server, const char *target)
{
    size_t count = inspection_rule_count(inspection);
    bool *established = xcalloc(count + 1, sizeof *established);
    for (uint32_t i = 0; i < count; i++) {
        const struct rule *rule = inspection_rule(inspection, i);
        uint64_t fingerprint = rule_fingerprint_in(rule, server.setup->fingerprint);
        for (size_t j = 0; !established[i] && j < saved->route_count; j++)
            if (saved->routes[j].fingerprint == fingerprint && strcmp(saved->routes[j].target, target) == 0)
                for (uint32_t other = 0; other < count; other++)
                    established[other] |= rules_are_written_as_one(rule, inspection_rule(inspection, other));
    }
    return established;
}

static void add_rules(const struct inspection *inspection, const bool *established, struct key_survey *survey)
{
    const struct cache_config *cache = survey->server.setup->config;
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++) {
        const struct rule *rule = inspection_rule(inspection, i);
        const struct pattern *pattern = inspection_pattern(inspection, i);
        if (!pattern || !rule_uses_cache(rule->config, (size_t)(cache - inspection->config->caches)))
            continue;
        if (!established[i] && key_survey_is_needed(rule, cache))
            key_survey_add_claim(survey, rule, pattern, catalog_plan(inspection->catalog, i));
        else if (rule_writes(rule))
            key_survey_add_own(survey, pattern);
    }
}

/* What an earlier version of a rule stored is stoker's own, whatever its type or encoding. */
static void add_former_rules(const struct checkpoint *saved, const char *target, struct key_survey *survey)
{
    for (const struct saved_route *route = saved->routes; route < saved->routes + saved->route_count; route++) {
        struct pattern *pattern = route->flags & SAVED_STORES && strcmp(route->target, target) == 0
                                      ? checkpoint_granted_pattern(route)
                                      : NULL;
        if (pattern)
            key_survey_add_own(survey, pattern);
        pattern_free(pattern);
    }
}

static struct key_survey plan_survey(const struct inspection *inspection, const struct checkpoint *saved,
                                     struct cache_server server)
{
    struct key_survey survey = {
        server, .spool_directory = inspection->is_thorough ? spool_default_directory() : inspection->config->state_dir,
        .source = inspection->server};
    char *target = target_name(server);
    bool *established = find_established(inspection, saved, server, target);
    add_rules(inspection, established, &survey);
    add_former_rules(saved, target, &survey);
    free(established);
    free(target);
    return survey;
}

/* A rule is blamed once, for however many servers and tables. */
static void refuse(const struct inspection *inspection, const struct key_survey *survey, const struct claim *claim,
                   bool *blamed)
{
    const struct rule *rule = claim->rule;
    struct error error;
    if (blamed[rule->index])
        return;
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++)
        blamed[i] |= rules_are_written_as_one(rule, inspection_rule(inspection, i));
    key_survey_explain(survey, claim, &error);
    problems_add(inspection->problems, ERROR_CONFIG, origin_line(&rule->config->origin, "key"), "%s", error.text);
}

static void report(const struct inspection *inspection, const struct key_survey *survey, bool is_late, bool *blamed)
{
    const struct cache_config *cache = survey->server.setup->config;
    for (const struct claim *claim = survey->claims; claim < survey->claims + survey->claim_count; claim++) {
        if (claim->foreign)
            refuse(inspection, survey, claim, blamed);
        else if (!survey->is_complete && inspection->unsurveyed)
            route_names_add(inspection->unsurveyed, survey->server, claim->rule);
    }
    if (is_late && !survey->is_complete && inspection->is_thorough)
        problems_warn(
            inspection->problems, origin_line(&cache->origin, "servers"),
            "cache \"%s\": %s has too many keys to check here whether the new rules may take theirs over; the "
            "daemon checks that before it touches any",
            cache->name, cache_server_address(survey->server)->text);
}

static void run_surveys(const struct inspection *inspection, struct key_survey *surveys, size_t count)
{
    int limit_ms = inspection->resumed && inspection->resumed->route_count > 0 ? RESTART_LIMIT_MS : LIMIT_MS;
    int64_t until_ms = clock_ms() + limit_ms;
    bool *blamed = xcalloc(inspection_rule_count(inspection) + 1, sizeof *blamed);
    run_in_parallel(key_survey_run, surveys, count, sizeof *surveys, limit_ms);
    for (size_t i = 0; i < count; i++) {
        report(inspection, &surveys[i], clock_ms() >= until_ms, blamed);
        key_survey_free(&surveys[i]);
    }
    free(blamed);
}

void claims_check(const struct inspection *inspection)
{
    const struct config *config = inspection->config;
    struct cache_setup *setups = xcalloc(config->cache_count, sizeof *setups);
    struct checkpoint loaded = {0};
    struct key_survey *surveys = NULL;
    size_t count = 0;
    if (!inspection->resumed && config->state_dir)
        checkpoint_load(&loaded, config->state_dir, &(struct error){0});
    for (size_t i = 0; i < config->cache_count; i++) {
        if (!may_have_keys(inspection, &config->caches[i]) ||
            !cache_setup_init(&setups[i], &config->caches[i], &(struct error){0}))
            continue;
        for (struct cache_server server = {&setups[i], 0}; server.index < cache_server_count(&config->caches[i]);
             server.index++) {
            struct key_survey survey =
                plan_survey(inspection, inspection->resumed ? inspection->resumed : &loaded, server);
            if (survey.claim_count > 0)
                *APPEND(surveys, count) = survey;
            else
                key_survey_free(&survey);
        }
    }
    run_surveys(inspection, surveys, count);
    for (struct cache_setup *setup = setups; setup < setups + config->cache_count; setup++)
        if (setup->config)
            cache_setup_free(setup);
    checkpoint_free(&loaded);
    free(surveys);
    free(setups);
}
