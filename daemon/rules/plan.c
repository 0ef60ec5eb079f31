#include "rules/plan.h"

#include "base/alloc.h"
#include "base/encode.h"
#include "base/nearest.h"
#include "row/row.h"
#include "rules/outbox.h"

static bool find_column(const struct table *table, const char *name, unsigned *index, struct error *error)
{
    int found = table_find_column(table, name);
    *index = (unsigned)found;
    if (found >= 0)
        return true;
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < table->column_count; i++)
        nearest_offer(&nearest, table->columns[i].name);
    if (nearest.best)
        return MISCONFIGURED(error, "%s.%s has no column %s: did you mean %s?", table->database, table->name, name,
                             nearest.best);
    return MISCONFIGURED(error, "%s.%s has no column %s: name one that it has", table->database, table->name, name);
}

static bool bind_key(struct plan *plan, struct error *error)
{
    const struct template *key = &plan->rule->key;
    char shapes[TEMPLATE_MAX_FIELDS + 1] = "";
    plan->reversible = true;
    for (size_t i = 0; i < key->field_count; i++) {
        const struct field *field = &key->fields[i];
        if (!find_column(plan->table, field->column, &plan->key_fields[i], error))
            return false;
        column_list_add(&plan->key_columns, plan->key_fields[i]);
        column_list_add(&plan->used_columns, plan->key_fields[i]);
        shapes[i] = (char)shape_of(field, &plan->table->columns[plan->key_fields[i]], plan->rule->config->colons);
        plan->text_field_count += shapes[i] == SHAPE_TEXT;
        for (size_t j = 0; j < field->filter_count; j++)
            plan->reversible = plan->reversible && filter_reversible(field->filters[j]);
    }
    plan->pattern = pattern_new(plan->rule->config->template, shapes);
    return true;
}

static void add_json_column(struct plan *plan, unsigned index)
{
    struct buf *name = &plan->json_names[plan->json_columns.count];
    buf_add_char(name, plan->json_columns.count ? ',' : '{');
    encode_json(name, slice_of(plan->table->columns[index].name));
    buf_add_char(name, ':');
    column_list_add(&plan->json_columns, index);
    column_list_add(&plan->used_columns, index);
}

static bool bind_columns(struct plan *plan, struct error *error)
{
    const struct table *table = plan->table;
    struct texts names = plan->rule->config->columns;
    bool all = false, valid = true, *named = xcalloc(table->column_count, sizeof *named);
    for (size_t i = 0; valid && i < names.count; i++) {
        unsigned index;
        if (strcmp(names.at[i], "*") == 0)
            all = true;
        else if ((valid = find_column(table, names.at[i], &index, error)))
            named[index] = true;
    }
    plan->json_names = xcalloc(table->column_count, sizeof *plan->json_names);
    for (unsigned i = 0; valid && i < table->column_count; i++)
        if (named[i] || (all && !table->columns[i].implicit))
            add_json_column(plan, i);
    free(named);
    return valid;
}

static bool bind_value(struct plan *plan, struct error *error)
{
    const struct template *value = &plan->rule->value;
    for (size_t i = 0; i < value->field_count; i++) {
        if (!find_column(plan->table, value->fields[i].column, &plan->value_fields[i], error))
            return false;
        column_list_add(&plan->used_columns, plan->value_fields[i]);
        const struct column *column = &plan->table->columns[plan->value_fields[i]];
        if (plan->rule->config->has_score && !column_is_number(column) && column->kind != COLUMN_DECIMAL)
            return MISCONFIGURED(error, "a score is a number, and column %s is not", column->name);
    }
    return true;
}

static bool covers(const struct column_list *columns, const struct column_list *unique)
{
    for (size_t i = 0; i < unique->count; i++)
        if (!column_list_has(columns, unique->at[i]))
            return false;
    return true;
}

/* A table whose only unique key the server made up has no better key to offer, so there the rule's is taken on trust.
 */
static bool bind_order(struct plan *plan, struct error *error)
{
    const struct table *table = plan->table;
    for (size_t i = 0; i < table->unique_count; i++) {
        const struct column_list *unique = &table->uniques[i];
        if (covers(&plan->key_columns, unique) ||
            (table->unique_count == 1 && table->columns[unique->at[0]].implicit && plan->key_columns.count > 0)) {
            plan->order = table->has_primary_key ? &table->uniques[0] : unique;
            return true;
        }
    }
    struct buf fields = {0};
    for (size_t i = 0; table->unique_count > 0 && i < table->uniques[0].count; i++)
        buf_printf(&fields, "%s{%s}", i ? ":" : "", table->columns[table->uniques[0].at[i]].name);
    error_set(error, ERROR_CONFIG,
              "the key covers no unique key of %s.%s, so two rows could share it: %s%s, or use "
              "action = \"delete\"",
              table->database, table->name, fields.size ? "put in " : "give the table a primary key",
              buf_text(&fields));
    buf_free(&fields);
    return false;
}

static bool ignores_case(const struct column *column)
{
    if (column->collation) /* in Turkish, I and i are different letters */
        return strstr(column->collation, "_ci") && !strstr(column->collation, "turkish") &&
               !strstr(column->collation, "_tr_");
    return column->kind != COLUMN_BINARY && column->kind != COLUMN_JSON && column->kind != COLUMN_OTHER;
}

static bool check_distinct(const struct plan *plan, struct error *error)
{
    const struct template *key = &plan->rule->key;
    size_t first, second;
    if (pattern_is_ambiguous(plan->pattern, &first, &second))
        return MISCONFIGURED(error,
                             "two rows could share a key, as nothing marks where {%s} ends and {%s} starts: put "
                             "':' between them, or add |urlencode or |hex",
                             key->fields[first].column, key->fields[second].column);
    for (size_t i = 0; i < key->field_count; i++) {
        const struct field *field = &key->fields[i];
        for (size_t j = 0;
             j < field->filter_count && (field->filters[j] == FILTER_LOWER || field->filters[j] >= FILTER_URLENCODE);
             j++)
            if (field->filters[j] == FILTER_LOWER && !ignores_case(&plan->table->columns[plan->key_fields[i]]))
                return MISCONFIGURED(error, "two rows could share a key, as column %s is case-sensitive: remove |lower",
                                     field->column);
    }
    return true;
}

bool plan_bind(struct plan **result, const struct rule *rule, struct table *table, struct error *error)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    plan->references = 1;
    plan->rule = rule;
    plan->table = table_retain(table);
    plan->ttl = (uint32_t)((rule->config->ttl_ms + 999) / 1000);
    *result = NULL;
    if (!(rule->config->is_outbox ? outbox_bind(plan, error) : bind_key(plan, error))) {
        plan_release(plan);
        return false;
    }
    bool fits = !rule_stores(rule) || rule->config->is_outbox ||
                (bind_columns(plan, error) && bind_value(plan, error) && bind_order(plan, error) &&
                 check_distinct(plan, error));
    if (!plan->order && table->has_primary_key)
        plan->order = &table->uniques[0];
    plan->action = fits ? rule->config->action : EFFECT_DELETE;
    *result = plan;
    return fits;
}

struct plan *plan_retain(struct plan *plan)
{
    if (plan)
        plan->references++;
    return plan;
}

void plan_release(struct plan *plan)
{
    if (!plan || --plan->references > 0)
        return;
    for (size_t i = 0; i < plan->json_columns.count; i++)
        buf_free(&plan->json_names[i]);
    free(plan->json_names);
    free(plan->key_columns.at);
    free(plan->json_columns.at);
    free(plan->used_columns.at);
    pattern_free(plan->pattern);
    table_release(plan->table);
    free(plan);
}
