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

/* A rule that ran before goes on, broken, so that a schema change during a restart stops no other rule. */
bool admission_check(struct engine *engine, struct sql *sql, struct error *error)
{
    struct routes *routes = &engine->routes;
    struct route_ids unsurveyed = {0};
    bool *ran_before = xcalloc(engine->rules->count, sizeof *ran_before);
    for (uint32_t rule = 0; rule < engine->rules->count; rule++) {
        ran_before[rule] = true;
        for (uint32_t i = routes->spans[rule].first; i < routes->spans[rule].end; i++)
            ran_before[rule] = ran_before[rule] && routes->at[i].known;
    }
    bool admitted = admit((struct inspection){engine->config, .sql = sql, .server = &engine->feed.server,
                                              .catalog = &engine->catalog, .ran_before = ran_before,
                                              .resumed = &engine->resumed, .unsurveyed = &unsurveyed},
                          error);
    routes_hold(routes, &unsurveyed);
    free(ran_before);
    return admitted;
}

static bool *find_running(const struct rules *rules, const struct config *running)
{
    bool *ran_before = xcalloc(rules->count + 1, sizeof *ran_before);
    for (size_t i = 0; running && i < rules->count; i++) {
        const struct rule *rule = rules->at[i];
        for (size_t j = 0; j < running->rule_count && !ran_before[i]; j++)
            ran_before[i] =
                rule_stores_the_same(rule->family ? rule->family->config : rule->config, &running->rules[j]);
    }
    return ran_before;
}

bool admission_try_reload(const struct config *config, const struct config *running, const struct server *server,
                          struct route_ids *unsurveyed, struct error *error)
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
                                               .ran_before = ran_before, .unsurveyed = unsurveyed},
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
