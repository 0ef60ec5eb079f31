#include "rules/result.h"

#include "base/alloc.h"
#include "model/tuple.h"
#include "rules/format.h"
#include "rules/ttl.h"

/* Servers send the BIT of an expression as bytes or as digits, with nothing to tell which. */
static bool check_column(const struct table *columns, size_t index, struct error *error)
{
    const struct column *column = &columns->columns[index];
    if (table_find_column(columns, column->name) != (int)index)
        return MISCONFIGURED(error, "two of its columns are named %s: rename one with AS", column->name);
    return column->kind != COLUMN_BIT || !column->generated ||
           MISCONFIGURED(error, "column %s is a computed BIT, whose number the server may garble: add + 0",
                         column->name);
}

bool result_check(const struct rule_config *rule, const struct table *columns, struct error *error)
{
    unsigned ttl;
    if (columns->column_count == 0)
        return MISCONFIGURED(error, "it returns nothing: write a plain SELECT");
    if (rule->form == FORM_SCALAR && columns->column_count > 1 + (size_t)(rule->ttl_column != NULL))
        return MISCONFIGURED(error, "it has %zu columns, and as = \"scalar\" takes one: use as = \"row\"",
                             columns->column_count);
    if (rule->form == FORM_SCALAR && columns->column_count > 1 && rule->ttl_column &&
        table_find_column(columns, rule->ttl_column) == 0)
        return MISCONFIGURED(error, "a scalar is the first column: select %s after it", rule->ttl_column);
    for (size_t i = 0; i < columns->column_count; i++)
        if (!check_column(columns, i, error))
            return false;
    return !rule->ttl_column || (table_need_column(columns, rule->ttl_column, &ttl, error) &&
                                 ttl_check_column(&columns->columns[ttl], error));
}

static void begin(struct result *result, const struct table *columns, const struct value *row)
{
    const struct rule *rule = result->plan->rule;
    int ttl = columns && rule->config->ttl_column ? table_find_column(columns, rule->config->ttl_column) : -1;
    result->effect =
        (struct effect){result->plan->action, {rule->index}, .key = result->key, .encoding = rule_encoding(rule)};
    ttl_apply(rule->config, ttl < 0 ? NULL : &columns->columns[ttl], ttl < 0 ? NULL : &row[ttl], &result->effect);
    for (unsigned i = 0; columns && i < columns->column_count; i++)
        *APPEND(result->columns.at, result->columns.count) = i;
}

/* Replaces `result->value` with the row's. Returns false if a scalar is NULL. */
static bool render(struct result *result, bool is_scalar, enum encoding encoding, const struct table *columns,
                   const struct value *row)
{
    result->value.size = 0;
    if (is_scalar && row[0].state == VALUE_NULL)
        return false;
    format_begin(&result->value, encoding);
    if (is_scalar)
        format_scalar(&result->value, encoding, &columns->columns[0], &row[0]);
    else
        format_row(&result->value, encoding, columns, &result->columns, row);
    format_end(&result->value, encoding);
    return true;
}

bool result_add(void *context, const struct table *columns, const struct value *row)
{
    struct result *result = context;
    const struct rule *rule = result->plan->rule;
    enum form form = rule->config->form;
    if (result->rows++ == 0)
        begin(result, columns, row);
    if (form == FORM_ROWS) {
        format_next(&result->items, rule->config->encoding, result->rows - 1);
        format_row(&result->items, rule->config->encoding, columns, &result->columns, row);
    } else if (form == FORM_LIST) {
        if (render(result, columns->column_count == 1, rule->config->encoding, columns, row))
            tuple_add(&result->items, buf_slice(&result->value));
    } else if (!render(result, form == FORM_SCALAR, rule_encoding(rule), columns, row) ||
               (form == FORM_HASH && result->value.size == 0)) {
        result->effect = effect_as_delete(&result->effect);
    }
    return (form == FORM_ROWS || form == FORM_LIST) && result->items.size <= RESULT_MAX_SIZE;
}

bool result_finish(struct result *result, struct effect *effect)
{
    const struct rule_config *rule = result->plan->rule->config;
    if (result->rows == 0)
        begin(result, NULL, NULL);
    if (rule->form == FORM_ROWS) {
        format_begin(&result->value, rule->encoding);
        format_list(&result->value, rule->encoding, buf_slice(&result->items), result->rows);
        format_end(&result->value, rule->encoding);
    }
    *effect = result->effect;
    effect->value = buf_slice(rule->form == FORM_LIST ? &result->items : &result->value);
    if (effect->op == EFFECT_DELETE ||
        (rule->form == FORM_LIST ? result->items.size == 0 : rule->form != FORM_ROWS && result->rows == 0))
        *effect = effect_as_delete(effect);
    return effect->value.size <= RESULT_MAX_SIZE;
}

void result_free(struct result *result)
{
    free(result->columns.at);
    buf_free(&result->items);
    buf_free(&result->value);
}
