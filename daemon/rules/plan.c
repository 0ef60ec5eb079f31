#include "rules/plan.h"

#include "base/alloc.h"
#include "base/encode.h"
#include "model/row.h"
#include "rules/date_parts.h"
#include "rules/distinct.h"
#include "rules/field_values.h"
#include "rules/outbox.h"
#include "rules/ttl.h"
#include "sql/generated.h"

static bool bind_lookup(struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->lookup->parameter_count; i++)
        if (!table_need_column(plan->table, plan->lookup->parameters[i].name,
                               APPEND(plan->key_columns.at, plan->key_columns.count), error))
            return WRAP_OPTION(error, "lookup");
    column_list_merge(&plan->used_columns, &plan->key_columns);
    return true;
}

static bool check_uuid(const struct field *field, const struct column *column, struct error *error)
{
    return field->filter_count == 0 || field->filters->kind != FILTER_UUID || filter_uuid_takes(column) ||
           MISCONFIGURED(error, "|uuid needs a column of type BINARY(16), CHAR(32), CHAR(36) or UUID, and %s is %s",
                         column->name, column->type);
}

/* `sources` says which column gives each field. With NULL, it is the column of the field's name. */
bool plan_bind_key(struct plan *plan, const struct watch *sources, struct error *error)
{
    const struct template *key = &plan->rule->key;
    char shapes[TEMPLATE_MAX_FIELDS + 1] = "";
    uint64_t free_fields = plan->watch ? plan->watch->free_fields : 0;
    bool gives_keys = !free_fields && !(sources && date_parts_are_used(sources));
    plan->reversible = gives_keys;
    for (size_t i = 0; i < key->field_count; i++) {
        const struct field *field = &key->fields[i];
        const char *column = sources ? sources->fields[i].column : field->column;
        if (free_fields >> i & 1)
            continue;
        if (!table_need_column(plan->table, column, &plan->key_fields[i], error))
            return plan->rule->config->kind != RULE_WATCHES
                       ? error_blame_option(error, "key")
                       : WRAP(error, "a watch needs a bind or a lookup for {%s}", field->column) ||
                             error_blame_option(error, "bind");
        if (template_find_field(key, field->column) == (int)i)
            *APPEND(plan->key_columns.at, plan->key_columns.count) = plan->key_fields[i];
        column_list_add(&plan->used_columns, plan->key_fields[i]);
        shapes[i] = (char)shape_of(field, &plan->table->columns[plan->key_fields[i]], plan->rule->config->colons);
        plan->text_field_count += shapes[i] == SHAPE_TEXT;
        plan->reversible = plan->reversible && field_is_reversible(field);
        if (sources && !check_uuid(field, &plan->table->columns[plan->key_fields[i]], error))
            return error_blame_option(error, "key");
    }
    if (!gives_keys)
        return true;
    plan->pattern = pattern_new(plan->rule->config->template, shapes);
    return pattern_restrict_to_rule(plan->pattern, plan->rule, error);
}

static bool bind_where(struct plan *plan, struct error *error)
{
    const char *text = plan->watch->where;
    if (text && !(plan->where = condition_new(text, plan->table, error)))
        return WRAP_OPTION(error, "where");
    if (text)
        column_list_merge(&plan->used_columns, &plan->where->columns);
    return true;
}

static bool is_ignored(const struct plan *plan, unsigned column)
{
    return watch_ignores(plan->watch, plan->rule->config->ignore, plan->table->columns[column].name);
}

static bool selects_keys(const struct plan *plan, unsigned column)
{
    return column_list_has(&plan->key_columns, column) ||
           (plan->where && column_list_has(&plan->where->columns, column));
}

/* A row whose unique key changes is another row to the application, and so is one that gains or loses the rule's key.
 */
static void bind_events(struct plan *plan)
{
    const struct table *table = plan->table;
    plan->events = plan->watch->written && plan->watch->written->events ? plan->watch->written->events : ALL_ROW_EVENTS;
    for (size_t i = 0; i < table->unique_count; i++)
        column_list_merge(&plan->identity, &table->uniques[i]);
    for (unsigned i = 0; i < table->column_count; i++)
        if (selects_keys(plan, i))
            column_list_add(&plan->identity, i);
}

static bool check_ignored(const struct plan *plan, struct error *error)
{
    struct texts names = plan->rule->config->kind != RULE_WATCHES ? plan->rule->config->ignore : plan->watch->ignore;
    for (unsigned i = 0, column; i < names.count; i++)
        if (!table_need_column(plan->table, names.at[i], &column, error))
            return WRAP_OPTION(error, "ignore");
    for (unsigned i = 0; plan->watch->written && i < plan->table->column_count; i++)
        if (is_ignored(plan, i) && selects_keys(plan, i))
            return MISCONFIGURED(error, "column %s decides which keys a row has, so it cannot be ignored",
                                 plan->table->columns[i].name);
    return true;
}

/* Rows that a query leaves unsorted come in the order of the primary key. A derivation has allowed for that. */
static bool is_read(const struct plan *plan, const char *sql, unsigned column)
{
    const struct table *table = plan->table, *basis = plan->watch->basis;
    int derived = basis ? table_find_column(basis, table->columns[column].name) : -1;
    if (derived >= 0)
        return column_list_has(&plan->watch->columns, (unsigned)derived);
    return query_may_use(sql, table->columns[column].name) ||
           (table->has_primary_key && column_list_has(&table->uniques[0], column));
}

bool plan_choose_triggers(struct plan *plan, const char *sql)
{
    const struct table *table = plan->table;
    bool stores_row = plan->rule->config->kind != RULE_WATCHES && plan->action != EFFECT_DELETE, uses_ignored = false;
    free(plan->trigger_sql);
    plan->trigger_sql = sql ? xstrdup(sql) : NULL;
    plan->triggers.count = 0;
    for (unsigned i = 0; i < table->column_count; i++) {
        bool used = column_list_has(&plan->used_columns, i) || (!stores_row && (!sql || is_read(plan, sql, i)));
        uses_ignored = uses_ignored || (used && is_ignored(plan, i));
        if (used && (!is_ignored(plan, i) || selects_keys(plan, i)))
            *APPEND(plan->triggers.at, plan->triggers.count) = i;
    }
    plan->always_triggered = plan->action == EFFECT_DELETE && plan->triggers.count == table->column_count;
    return uses_ignored;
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
        else if ((valid = table_need_column(table, names.at[i], &index, error)))
            named[index] = true;
    }
    plan->json_names = xcalloc(table->column_count, sizeof *plan->json_names);
    for (unsigned i = 0; valid && i < table->column_count; i++)
        if (named[i] || (all && !table->columns[i].implicit))
            add_json_column(plan, i);
    free(named);
    return valid || error_blame_option(error, "columns");
}

static bool bind_value(struct plan *plan, struct error *error)
{
    const struct template *value = &plan->rule->value;
    for (size_t i = 0; i < value->field_count; i++) {
        if (!table_need_column(plan->table, value->fields[i].column, &plan->value_fields[i], error))
            return error_blame_option(error, plan->rule->config->has_score ? "score" : "value");
        column_list_add(&plan->used_columns, plan->value_fields[i]);
        const struct column *column = &plan->table->columns[plan->value_fields[i]];
        if (plan->rule->config->has_score && !column_is_number(column) && column->kind != COLUMN_DECIMAL)
            return MISCONFIGURED(error, "a score is a number, and column %s is not", column->name);
    }
    return true;
}

static bool bind_ttl(struct plan *plan, struct error *error)
{
    unsigned column;
    if (!plan->rule->config->ttl_column)
        return true;
    if (!table_need_column(plan->table, plan->rule->config->ttl_column, &column, error))
        return WRAP_OPTION(error, "ttl_column");
    plan->ttl_column = (int)column;
    column_list_add(&plan->used_columns, column);
    return ttl_check_column(&plan->table->columns[column], error);
}

/* If the table's only unique key is one that the server generated, the rule's key is assumed to be unique. */
static bool bind_order(struct plan *plan, struct error *error)
{
    const struct table *table = plan->table;
    for (size_t i = 0; i < table->unique_count; i++) {
        const struct column_list *unique = &table->uniques[i];
        if (column_list_has_all(&plan->key_columns, unique) ||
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

struct plan *plan_new(const struct rule *rule, struct table *table)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    *plan = (struct plan){1, rule, table_retain(table), .ttl_column = -1};
    return plan;
}

static bool bind_columns_to_key(struct plan *plan, struct error *error)
{
    if (!plan_bind_key(plan, plan->watch, error))
        return false;
    if (!date_parts_are_used(plan->watch))
        return true;
    struct table *fields = date_parts_table(plan);
    plan->by_fields = plan_new(plan->rule, fields);
    plan->by_fields->watch = watch_retain(plan->watch);
    plan->by_fields->action = plan->rule->config->action;
    table_release(fields);
    return plan_bind_key(plan->by_fields, NULL, error);
}

static bool bind_row_value(struct plan *plan, struct error *error)
{
    return bind_columns(plan, error) && bind_value(plan, error) && bind_ttl(plan, error) && bind_order(plan, error) &&
           distinct_check(plan, error);
}

bool plan_bind(struct plan **result, const struct rule *rule, struct watch *watch, struct table *table,
               struct error *error)
{
    const struct rule_config *config = rule->config;
    struct plan *plan = plan_new(rule, table);
    plan->watch = watch_retain(watch);
    plan->lookup = watch->lookup.sql ? &watch->lookup : NULL;
    *result = NULL;
    if (!(config->kind == RULE_OUTBOX ? outbox_bind : plan->lookup ? bind_lookup : bind_columns_to_key)(plan, error)) {
        plan_release(plan);
        return false;
    }
    bool fits = bind_where(plan, error) && check_ignored(plan, error) &&
                (!rule_stores(rule) || config->kind == RULE_WATCHES || config->kind == RULE_OUTBOX ||
                 bind_row_value(plan, error)) &&
                generated_check_stable(table, &plan->used_columns, error);
    if (!plan->order && table->has_primary_key)
        plan->order = &table->uniques[0];
    plan->action = fits ? config->action : EFFECT_DELETE;
    plan->approximate = plan_choose_triggers(plan, NULL);
    for (size_t i = 0; i < plan->used_columns.count; i++)
        plan->has_zoned_column |= table->columns[plan->used_columns.at[i]].is_zoned;
    bind_events(plan);
    *result = plan;
    return fits;
}

/* Whether it is a row rule's, and a key alone leads to its rows. */
static bool finds_rows_by_key(const struct plan *plan)
{
    return plan && plan->rule->config->kind == RULE_ROW && plan->reversible && plan->text_field_count <= 1;
}

static bool key_is_unique(const struct plan *plan)
{
    for (size_t i = 0; i < plan->table->unique_count; i++)
        if (column_list_has_all(&plan->key_columns, &plan->table->uniques[i]))
            return true;
    return false;
}

bool plan_has_key_for_each_row(const struct plan *plan)
{
    return finds_rows_by_key(plan) && key_is_unique(plan);
}

const struct plan *plan_of_rows(const struct plan *plan)
{
    const struct plan *found = finds_rows_by_key(plan) ? plan : NULL;
    for (size_t i = 0; plan && i < plan->watch_count; i++) {
        const struct plan *watch = plan->watches[i];
        if (!watch->reversible || watch->text_field_count > 1 || watch->events != ALL_ROW_EVENTS ||
            !key_is_unique(watch))
            continue;
        if (found)
            return NULL;
        found = watch;
    }
    return found;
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
    for (size_t i = 0; i < plan->watch_count; i++)
        plan_release(plan->watches[i]);
    free(plan->watches);
    free(plan->arguments.at);
    free(plan->free_sets);
    buf_free(&plan->query);
    free(plan->database);
    plan_release(plan->by_fields);
    watch_release(plan->watch);
    condition_free(plan->where);
    free(plan->triggers.at);
    free(plan->identity.at);
    free(plan->trigger_sql);
    free(plan->json_names);
    free(plan->key_columns.at);
    free(plan->json_columns.at);
    free(plan->used_columns.at);
    pattern_free(plan->pattern);
    table_release(plan->table);
    free(plan);
}
