#include "engine/check/admission.h"

#include "base/log.h"

/* One odd table stops no other of its family. */
static bool is_excused(const struct catalog *catalog, uint32_t rule)
{
    const struct family *family = catalog->rules->at[rule]->family;
    for (uint32_t i = 0; family && i < catalog->rule_count; i++)
        if (catalog->rules->at[i]->family == family && !catalog_rule_is_broken(catalog, i))
            return true;
    return false;
}

/* A rule that ran before goes on, broken, so that a schema change during a restart stops no other rule. */
static bool check_new_rules(const struct engine *engine, struct error *error)
{
    const struct routes *routes = &engine->routes;
    for (uint32_t rule = 0; rule < engine->rules->count; rule++)
        for (uint32_t i = routes->spans[rule].first; i < routes->spans[rule].end; i++)
            if (!routes->at[i].known && !catalog_check_rule(&engine->catalog, rule, error) &&
                !is_excused(&engine->catalog, rule))
                return false;
    return true;
}

static bool needs_resync(const struct cascade_path *path)
{
    return path->trigger == CASCADE_ON_DELETE && !path->key_sources;
}

static void warn_of_cascades(const struct engine *engine, const struct watched *parent)
{
    for (size_t i = 0; i < parent->path_count; i++) {
        const struct cascade_path *path = &parent->paths[i], *first = parent->paths;
        while (first < path && !(needs_resync(first) && first->binding == path->binding))
            first++;
        if (needs_resync(path) && first == path)
            log_warn("rule \"%s\": every DELETE from %s.%s will resync it, as the binlog leaves out the rows that a "
                     "foreign key changes; to avoid that, make the foreign key ON DELETE RESTRICT and delete the child "
                     "rows first, or key the rule by the foreign key's columns",
                     engine->rules->at[engine->catalog.bindings[path->binding].rule]->config->name, parent->database,
                     parent->name);
    }
}

static void warn_of_empty_families(const struct rules *rules)
{
    for (struct family **family = rules->families; family < rules->families + rules->family_count; family++) {
        const struct table_name *table = &(*family)->config->watches[(*family)->leader].table;
        size_t rule = 0;
        while (rule < rules->count && rules->at[rule]->family != *family)
            rule++;
        if (rule == rules->count)
            log_warn("rule \"%s\": no table matches %s.%s yet", (*family)->config->name, table->database, table->name);
    }
}

bool admission_check(const struct engine *engine, struct sql *sql, struct error *error)
{
    (void)sql;
    if (!check_new_rules(engine, error))
        return false;
    for (size_t i = 0; i < engine->catalog.table_count; i++)
        warn_of_cascades(engine, engine->catalog.tables[i]);
    warn_of_empty_families(engine->rules);
    return true;
}

bool admission_try(const struct config *config, const struct server *server, struct error *error)
{
    struct rules rules;
    struct catalog catalog = {0};
    struct sql *sql = NULL;
    bool valid = rules_load(&rules, config, error) && (sql = server_connect(server, SQL_READ_TIMEOUT_S, error)) &&
                 server_check(sql, server, config, error);
    catalog_init(&catalog, &rules, server);
    valid = valid && catalog_refresh(&catalog, sql, server, error);
    for (uint32_t rule = 0; valid && rule < rules.count; rule++)
        valid = catalog_check_rule(&catalog, rule, error) || is_excused(&catalog, rule);
    catalog_free(&catalog);
    sql_close(sql);
    rules_free(&rules);
    return valid;
}
