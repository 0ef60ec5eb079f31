#include "check/admission.h"

#include "base/alloc.h"
#include "check/grants.h"
#include "check/inspection.h"
#include "rules/renew.h"

static bool admit(struct inspection inspection, struct error *error)
{
    struct problems problems = {.path = inspection.config->path};
    inspection.problems = &problems;
    if (inspection_has_new_rule(&inspection))
        grants_check_tables(&inspection);
    inspect_rules(&inspection);
    bool admitted = problems_conclude(&problems, error);
    problems_free(&problems);
    return admitted;
}

static bool is_saved(const struct checkpoint *saved, struct cache_server server, const struct rule *rule)
{
    char *target = target_name(server);
    uint64_t fingerprint = rule_fingerprint_in(rule, server.setup->fingerprint);
    bool found = false;
    for (size_t i = 0; !found && i < saved->route_count; i++)
        found = saved->routes[i].fingerprint == fingerprint && strcmp(saved->routes[i].target, target) == 0;
    free(target);
    return found;
}

/* For each rule, whether the checkpoint has it on every server of its caches. */
static bool *find_saved(const struct config *config, const struct rules *rules, const struct checkpoint *saved)
{
    bool *ran_before = xcalloc(rules->count + 1, sizeof *ran_before);
    memset(ran_before, true, rules->count);
    for (size_t cache = 0; cache < config->cache_count; cache++) {
        struct cache_setup setup;
        bool is_set_up = cache_setup_init(&setup, &config->caches[cache], &(struct error){0});
        for (struct cache_server server = {&setup, 0}; server.index < cache_server_count(setup.config); server.index++)
            for (size_t i = 0; i < rules->count; i++)
                if (ran_before[i] && rule_uses_cache(rules->at[i]->config, cache))
                    ran_before[i] = is_set_up && is_saved(saved, server, rules->at[i]);
        cache_setup_free(&setup);
    }
    return ran_before;
}

/* A rule that ran before goes on, broken, so that a schema change during a restart stops no other rule. */
bool admission_check(const struct config *config, struct sql *sql, const struct server *server,
                     const struct catalog *catalog, const struct checkpoint *resumed, struct route_names *held,
                     struct error *error)
{
    bool *ran_before = find_saved(config, catalog->rules, resumed);
    bool admitted = admit((struct inspection){config, .sql = sql, .server = server, .catalog = catalog,
                                              .ran_before = ran_before, .resumed = resumed, .unsurveyed = held},
                          error);
    free(ran_before);
    return admitted;
}

static bool *find_running(const struct rules *rules, const struct config *running)
{
    bool *ran_before = xcalloc(rules->count + 1, sizeof *ran_before);
    for (size_t i = 0; running && i < rules->count; i++) {
        const struct rule *rule = rules->at[i];
        for (size_t j = 0; j < running->rule_count && !ran_before[i]; j++)
            ran_before[i] = rule_stores_the_same(rule_as_written(rule), &running->rules[j]);
    }
    return ran_before;
}

bool admission_try_reload(const struct config *config, const struct config *running, const struct server *server,
                          struct route_names *held, struct error *error)
{
    struct rules rules;
    struct catalog catalog = {0};
    struct sql *sql = NULL;
    bool valid = rules_load(&rules, config, error) && (sql = server_connect(server, SQL_READ_TIMEOUT_S, error)) &&
                 server_check(sql, server, config, error);
    catalog_init(&catalog, &rules, server);
    valid = valid && catalog_refresh(&catalog, sql, server, error) &&
            catalog_check_filters(&catalog, sql, server, &(bool){false}, error);
    bool *ran_before = find_running(&rules, running);
    valid = valid && admit((struct inspection){config, .sql = sql, .server = server, .catalog = &catalog,
                                               .ran_before = ran_before, .unsurveyed = held},
                           error);
    free(ran_before);
    catalog_free(&catalog);
    sql_close(sql);
    rules_free(&rules);
    return valid;
}

bool admission_try(const struct config *config, const struct server *server, struct error *error)
{
    return admission_try_reload(config, NULL, server, NULL, error);
}
