#include "reads/queries.h"

#include "rules/partial_key.h"
#include "rules/result.h"
#include "rules/row_count.h"
#include "rules/spelling.h"

struct execution query_execution(const struct plan *plan, const struct query *query, const char *text,
                                 const struct argument *arguments, size_t count)
{
    return (struct execution){plan->database,
                              text,
                              arguments,
                              count,
                              .timeout_ms = plan->rule->config->timeout_ms,
                              .is_nested = plan->reads_views || query->has_subquery};
}

bool query_read_fields(const struct plan *plan, struct slice tuple, struct value *fields)
{
    for (size_t i = 0; i < plan->key_columns.count; i++) {
        fields[i].state = VALUE_KNOWN;
        if (!tuple_next(&tuple, &fields[i].text))
            return false;
    }
    return true;
}

bool query_has_column(const struct plan *plan, uint64_t fields, size_t column)
{
    return fields && fields >> template_find_field(&plan->rule->key, plan->table->columns[column].name) & 1;
}

/* A key's value must not depend on which of its spellings the changed row had. `scratch` holds the new texts. */
static void fold_fields(const struct plan *plan, struct value *fields, struct row *scratch)
{
    const struct template *key = &plan->rule->key;
    for (size_t i = 0; i < plan->key_columns.count; i++) {
        if (!field_folds_case(&key->fields[template_find_field(key, plan->table->columns[i].name)]))
            continue;
        row_reserve(scratch, plan->table->column_count);
        filter_lower(fields[i].text, &scratch->scratch[i]);
        fields[i].text = buf_slice(&scratch->scratch[i]);
    }
}

/* A sweep also meets keys that no row would select, such as one with capitals under |lower. None may be stored. */
static bool can_follow(const struct plan *plan, const struct value *fields, struct slice key)
{
    struct renderer renderer = {0};
    struct effect effect;
    bool follows = !spelling_is_unsure(plan, fields) && partial_keys_reach(plan, key) &&
                   effect_of_row(plan, fields, &renderer, &effect) && effect.op == EFFECT_QUERY &&
                   slice_equal(effect.key, key);
    renderer_free(&renderer);
    return follows;
}

struct query_arguments {
    struct argument at[QUERY_MAX_PARAMETERS];
    char digits[QUERY_MAX_PARAMETERS][MAX_DIGITS];
    size_t count;
};

/* Returns false if a LIMIT or an OFFSET has no count for these fields. */
static bool make_arguments(const struct plan *plan, const struct value *fields, struct query_arguments *made)
{
    const struct parameter *parameters = plan->rule->query.parameters;
    struct slice texts[QUERY_MAX_PARAMETERS];
    made->count = 0;
    for (size_t i = 0; i < plan->arguments.count; i++)
        texts[i] = fields[plan->arguments.at[i]].text;
    for (size_t i = 0; i < plan->arguments.count; i++) {
        char *digits = made->digits[made->count];
        int64_t rows;
        if (!parameters[i].is_in_count) {
            made->at[made->count++] =
                (struct argument){plan->table->columns[plan->arguments.at[i]].kind, fields[plan->arguments.at[i]]};
        } else if (parameters[i].count) {
            if (!row_count_compute(parameters[i].count, &texts[i], &rows))
                return false;
            struct slice text = {digits, (size_t)(put_digits(digits, (uint64_t)rows) - digits)};
            made->at[made->count++] = (struct argument){COLUMN_INTEGER, {text, VALUE_KNOWN}};
        }
    }
    return true;
}

static bool run_query(const struct querier *q, struct value *fields, struct result *result, struct effect *answer)
{
    const struct plan *plan = q->plan;
    struct query_arguments arguments;
    struct row folded = {0};
    fold_fields(plan, fields, &folded);
    if (!make_arguments(plan, fields, &arguments)) {
        *answer = effect_as_delete(answer);
        row_free(&folded);
        return true;
    }
    struct execution execution =
        query_execution(plan, &plan->rule->query, plan->query.data, arguments.at, arguments.count);
    execution.visit = result_add;
    execution.context = result;
    struct effect effect;
    bool ran = prepared_run(q->sql, &execution, q->error);
    row_free(&folded);
    if (!ran)
        return sql_error_is_from_server(q->error);
    if (result_finish(result, &effect))
        *answer = effect;
    else
        error_set(q->error, ERROR_TRANSIENT, "a result is over %d MB: give the query a LIMIT", RESULT_MAX_SIZE >> 20);
    return true;
}

static bool answer(void *context, const struct effect *effect, const struct value *row)
{
    const struct querier *q = context;
    const struct sink *sink = q->results;
    struct value fields[TEMPLATE_MAX_FIELDS];
    struct result result = {q->plan, .key = effect->key};
    struct effect outcome = *effect;
    bool going = true;
    if (effect->op == EFFECT_QUERY &&
        !(query_read_fields(q->plan, effect->value, fields) && can_follow(q->plan, fields, effect->key)))
        outcome = effect_as_delete(effect);
    else if (effect->op == EFFECT_QUERY)
        going = (!sink->begin_read || sink->begin_read(sink->context)) && run_query(q, fields, &result, &outcome);
    going = going && sink->emit(sink->context, &outcome, row);
    result_free(&result);
    return going;
}

struct sink querier_sink(struct querier *querier)
{
    return querier->plan->watches ? (struct sink){NULL, answer, querier} : *querier->results;
}
