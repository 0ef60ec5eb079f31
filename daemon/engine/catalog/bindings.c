#include "engine/catalog/bindings.h"

struct plan *catalog_plan(const struct catalog *catalog, uint32_t rule)
{
    if (rule >= catalog->rule_count)
        return NULL;
    const struct bound_rule *bound = &catalog->bound[rule];
    return catalog->rules->at[rule]->config->is_row_rule ? catalog->bindings[bound->first_binding].plan : bound->whole;
}

bool catalog_rule_is_broken(const struct catalog *catalog, uint32_t rule)
{
    if (rule >= catalog->rule_count)
        return false;
    const struct binding *first = &catalog->bindings[catalog->bound[rule].first_binding];
    for (const struct binding *b = first; b < first + catalog->rules->at[rule]->config->watch_count; b++)
        if (b->problem || (b->watched->why_not && !watched_is_absent(b->watched)))
            return true;
    return catalog->bound[rule].problem != NULL;
}

static bool check_binding(const struct binding *binding, const struct table_name *table, struct error *error)
{
    if (binding->problem)
        return MISCONFIGURED(error, "%s", binding->problem);
    return binding->watched->table ||
           MISCONFIGURED(error, "%s.%s %s: %s", table->database, table->name, binding->watched->why_not,
                         watched_is_absent(binding->watched) ? "create it, or name another table"
                                                             : "put the rule on the table that has the rows");
}

bool catalog_check_rule(const struct catalog *catalog, uint32_t rule, struct error *error)
{
    const struct bound_rule *bound = &catalog->bound[rule];
    const struct binding *first = &catalog->bindings[bound->first_binding];
    const struct rule_config *config = catalog->rules->at[rule]->config;
    if (config->is_outbox && !first->watched->table)
        return MISCONFIGURED(error, "%s: the outbox %s.%s %s: create it with outbox.sql", config->place,
                             config->watches->table.database, config->watches->table.name, first->watched->why_not);
    bool fits = true;
    for (size_t i = 0; fits && i < config->watch_count; i++)
        fits = check_binding(first + i, &config->watches[i].table, error);
    return (fits && (!bound->problem || MISCONFIGURED(error, "%s", bound->problem))) ||
           WRAP(error, "%s: rule \"%s\"", config->place, config->name);
}

bool catalog_next_dependent(const struct catalog *catalog, const struct watched *watched, struct dependent *dependent)
{
    size_t at = dependent->next, first_reader = watched->bindings.count;
    size_t first_path = first_reader + watched->readers.count;
    if (at >= first_path + watched->path_count)
        return false;
    if (at < first_reader)
        *dependent = (struct dependent){catalog->bindings[watched->bindings.at[at]].rule, DEPENDS_BY_WATCH, at + 1};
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
        if (catalog_rule_at(catalog, watched, i)->config->is_outbox)
            return true;
    return false;
}
