/* The part of plan.h that binds a query rule: its key's fields, its parameters, and the plans of its watches. */
#include "rules/plan.h"

#include "base/alloc.h"
#include "rules/distinct.h"

/* Under the collation of a table's column, a text would also select rows whose changes go to other keys. */
static void add_parameter(struct plan *plan, const struct field *field, const struct column *column)
{
    const char *charset = column->charset ? charset_name(column->charset) : "utf8mb4";
    if (column->collation && !field_folds_case(field))
        buf_printf(&plan->query, "(CONVERT(? USING %s) COLLATE %s)", charset, column->collation);
    else
        buf_add_char(&plan->query, '?');
}

static void bind_parameters(struct plan *plan)
{
    const struct query *query = &plan->rule->query;
    size_t copied = 0;
    for (const struct parameter *p = query->parameters; p < query->parameters + query->parameter_count; p++) {
        int field = template_find_field(&plan->rule->key, p->name);
        *APPEND(plan->arguments.at, plan->arguments.count) = plan->key_fields[field];
        if (p->is_in_count)
            continue;
        buf_add(&plan->query, query->sql + copied, p->at - copied);
        add_parameter(plan, &plan->rule->key.fields[field], &plan->table->columns[plan->key_fields[field]]);
        copied = p->at + 1;
    }
    buf_printf(&plan->query, "%s", query->sql + copied);
}

uint64_t plans_untied_fields(struct plan *const *watches, size_t count)
{
    uint64_t fields = count > 0 ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++)
        fields &= watches[i]->watch->free_fields;
    return fields;
}

bool plan_has_free_set(const struct plan *plan, uint64_t fields)
{
    for (size_t i = 0; i < plan->free_set_count; i++)
        if (plan->free_sets[i] == fields)
            return true;
    return false;
}

/* The embedded store finds the keys with the same tied fields by taking each key apart. */
static bool bind_free_fields(struct plan *plan, struct error *error)
{
    const struct template *key = &plan->rule->key;
    bool needs_index = false;
    size_t first, second;
    plan->untied_fields = plans_untied_fields(plan->watches, plan->watch_count);
    for (size_t i = 0; i < plan->watch_count; i++) {
        uint64_t fields = plan->watches[i]->watch->free_fields;
        needs_index = needs_index || (fields && rule_has_index(plan->rule));
        if (fields && !plan_has_free_set(plan, fields))
            *APPEND(plan->free_sets, plan->free_set_count) = fields;
    }
    return !needs_index || !pattern_is_ambiguous(plan->pattern, &first, &second) ||
           MISCONFIGURED(error,
                         "the keys that a change concerns cannot be found, as nothing marks where {%s} ends and {%s} "
                         "starts: put ':' between them, or add |urlencode or |hex",
                         key->fields[first].column, key->fields[second].column);
}

bool plan_bind_query(struct plan **result, const struct rule *rule, struct table *fields, struct plan *const *watches,
                     size_t watch_count, struct error *error)
{
    struct plan *plan = plan_new(rule, fields);
    plan->database = xstrdup(rule_database(rule) ? rule_database(rule) : watches[0]->table->database);
    plan->watches = xcalloc(watch_count, sizeof *plan->watches);
    plan->watch_count = watch_count;
    for (size_t i = 0; i < watch_count; i++)
        plan->watches[i] = plan_retain(watches[i]);
    *result = NULL;
    if (!plan_bind_key(plan, NULL, error) || !bind_free_fields(plan, error)) {
        plan_release(plan);
        return false;
    }
    if (rule_stores(rule))
        bind_parameters(plan);
    bool fits = !rule_stores(rule) || distinct_check(plan, error);
    plan->action = fits ? rule->config->action : EFFECT_DELETE;
    *result = plan;
    return fits;
}

const struct plan *plan_find_watch(const struct plan *plan, uint32_t id)
{
    for (size_t i = 0; i < plan->watch_count; i++)
        if (plan->watches[i]->watch->id == id)
            return plan->watches[i];
    return plan->watches ? NULL : plan;
}
