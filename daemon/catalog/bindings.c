#include "catalog/bindings.h"

struct plan *catalog_plan(const struct catalog *catalog, uint32_t rule)
{
    if (rule >= catalog->rule_count)
        return NULL;
    const struct bound_rule *bound = &catalog->bound[rule];
    return bound->is_row_rule ? catalog_binding(catalog, rule, 0)->plan : bound->query_plan;
}

bool catalog_rule_is_broken(const struct catalog *catalog, uint32_t rule)
{
    if (rule >= catalog->rule_count)
        return false;
    for (size_t i = 0; i < catalog->bound[rule].bindings.count; i++)
        if (catalog_binding(catalog, rule, i)->problem)
            return true;
    return catalog->bound[rule].problem || catalog->bound[rule].obstacle;
}

/* Always fails, with why the table's rows cannot be followed. */
static bool explain_table(const struct watched *watched, const struct table_name *table, struct error *error)
{
    const char *fix = "put the rule on the table that has the rows";
    if (watched->trouble) {
        *error = *watched->trouble;
        error->kind = ERROR_REFUSED;
        return false;
    }
    if (watched_is_absent(watched))
        fix = "create it, or name another table";
    else if (watched->why_not == NO_TABLE_LOCKED)
        fix = "end the statement that holds the lock";
    else if (watched->why_not == NO_TABLE_VERSIONED_BY_ID)
        fix = "version it by TIMESTAMP(6) columns";
    return MISCONFIGURED(error, "%s.%s %s: %s", table->database, table->name, no_table_text(watched->why_not), fix);
}

static bool check_problem(const struct error *problem, struct error *error)
{
    if (problem) {
        *error = *problem;
        error->kind = ERROR_CONFIG;
    }
    return !problem;
}

static bool check_binding(const struct binding *binding, struct error *error)
{
    const struct table_name found = {binding->watched->database, binding->watched->name};
    const struct table_name *table =
        binding->watch && binding->watch->written ? &binding->watch->written->table : &found;
    return check_problem(binding->problem, error) &&
           ((binding->watched->table && !binding->watched->trouble) || explain_table(binding->watched, table, error));
}

static bool check_obstacle(const struct watched *obstacle, struct error *error)
{
    return !obstacle || explain_table(obstacle, &(struct table_name){obstacle->database, obstacle->name}, error) ||
           WRAP(error, "a foreign key or its query leads to %s.%s", obstacle->database, obstacle->name);
}

static bool lacks_outbox(const struct catalog *catalog, uint32_t rule)
{
    const struct watched *watched = catalog_first_table(catalog, rule);
    return catalog->rules->at[rule]->config->kind == RULE_OUTBOX && !watched->table && !watched->trouble;
}

/* A derived watch outlives a change that breaks its query. The user wrote only the query, so that takes the blame. */
static bool is_outdated(const struct bound_rule *bound, const struct binding *binding)
{
    return bound->problem && binding->problem && !binding->watch->written;
}

bool catalog_find_fault(const struct catalog *catalog, uint32_t rule, struct rule_fault *fault)
{
    const struct bound_rule *bound = &catalog->bound[rule];
    const struct rule_config *config = catalog->rules->at[rule]->config;
    fault->watched = catalog_first_table(catalog, rule);
    if (lacks_outbox(catalog, rule))
        return !MISCONFIGURED(&fault->error, "the outbox %s.%s %s: create it with outbox.sql",
                              config->watches->table.database, config->watches->table.name,
                              no_table_text(fault->watched->why_not));
    for (size_t i = 0; i < bound->bindings.count; i++) {
        const struct binding *binding = catalog_binding(catalog, rule, i);
        fault->watched = binding->watched;
        if (!is_outdated(bound, binding) && !check_binding(binding, &fault->error))
            return true;
    }
    fault->watched = NULL;
    return !check_obstacle(bound->obstacle, &fault->error) || !check_problem(bound->problem, &fault->error);
}

bool catalog_check_rule(const struct catalog *catalog, uint32_t rule, struct error *error)
{
    const struct rule_config *config = catalog->rules->at[rule]->config;
    struct rule_fault fault;
    if (!catalog_find_fault(catalog, rule, &fault))
        return true;
    *error = fault.error;
    return lacks_outbox(catalog, rule) ? WRAP(error, "%s", config->place)
                                       : WRAP(error, "%s: rule \"%s\"", config->place, config->name);
}

bool catalog_next_dependent(const struct catalog *catalog, const struct watched *watched, struct dependent *dependent)
{
    size_t at = dependent->next, first_reader = watched->bindings.count;
    size_t first_path = first_reader + watched->readers.count;
    if (at >= first_path + watched->path_count)
        return false;
    if (at < first_reader)
        *dependent = (struct dependent){watched_binding(catalog, watched, at)->rule, DEPENDS_BY_WATCH, at + 1};
    else if (at < first_path)
        *dependent = (struct dependent){watched->readers.at[at - first_reader], DEPENDS_BY_VIEW, at + 1};
    else
        *dependent = (struct dependent){catalog->bindings[watched->paths[at - first_path].binding].rule,
                                        DEPENDS_BY_CASCADE, at + 1};
    return true;
}

bool catalog_is_outbox(const struct catalog *catalog, const struct watched *watched)
{
    for (size_t i = 0; watched && i < watched->bindings.count; i++)
        if (catalog_rule_at(catalog, watched, i)->config->kind == RULE_OUTBOX)
            return true;
    return false;
}
