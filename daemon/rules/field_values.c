#include "rules/field_values.h"

#include "base/encode.h"

/* NULL if the field has none, or if the key has had that field before. */
static const struct field_values *values_at(const struct rule *rule, size_t field)
{
    const char *name = rule->key.fields[field].column;
    return template_find_field(&rule->key, name) == (int)field ? rule_config_find_values(rule->config, name) : NULL;
}

static void add_quoted(struct buf *out, struct slice text)
{
    buf_add_char(out, '\'');
    encode_doubling(out, text, "'");
    buf_add_char(out, '\'');
}

/* A pattern's condition is about a field as it stands in the key, after its filters. */
static bool add_condition(struct buf *out, const struct field *field, enum shape shape,
                          const struct field_values *values, struct error *error)
{
    bool is_integer = shape == SHAPE_INTEGER || shape == SHAPE_UNSIGNED, fits = true;
    const struct texts *texts = &values->texts;
    struct buf scratch = {0}, rendered = {0}, list = {0};
    for (size_t i = 0; fits && i < texts->count; i++) {
        buf_reset(&rendered);
        field_render(field, slice_of(texts->at[i]), &scratch, &rendered);
        fits =
            (shape_span(shape, buf_slice(&rendered)) == rendered.size && shape_accepts(shape, buf_slice(&rendered))) ||
            MISCONFIGURED(error, "{%s} cannot be \"%s\": %s", field->column, texts->at[i],
                          shape == SHAPE_TEXT ? "add |urlencode to a field that holds ':'"
                                              : "spell each value as the server prints that field's type");
        buf_add_text(&list, i ? ", " : "");
        (is_integer ? buf_add_slice : add_quoted)(&list, buf_slice(&rendered));
    }
    encode_sql_name(out, field->column);
    if (is_integer && values->is_range)
        buf_printf(out, " BETWEEN %s AND %s", texts->at[0], texts->at[texts->count - 1]);
    else
        buf_printf(out, " IN (%s)", buf_text(&list));
    buf_free(&scratch);
    buf_free(&rendered);
    buf_free(&list);
    return fits;
}

bool pattern_restrict_to_rule(struct pattern *pattern, const struct rule *rule, struct error *error)
{
    struct buf condition = {0};
    bool valid = true;
    for (size_t i = 0; valid && i < rule->key.field_count; i++) {
        if (!values_at(rule, i) || rule->key.fields[i].is_hashed)
            continue;
        buf_add_text(&condition, condition.size ? " AND " : "");
        valid = add_condition(&condition, &rule->key.fields[i], (enum shape)pattern->shapes[i], values_at(rule, i),
                              error) ||
                WRAP_OPTION(error, "values");
    }
    const char *owns = rule->config->owns;
    if (owns && condition.size)
        buf_printf(&condition, " AND (%s\n)", owns);
    valid = valid && (pattern_restrict(pattern, condition.size ? buf_text(&condition) : owns, error) ||
                      (owns ? WRAP_OPTION(error, "owns") : WRAP_OPTION(error, "values")));
    buf_free(&condition);
    return valid;
}

size_t combination_count(const struct rule *rule, uint64_t fields)
{
    size_t count = 1;
    for (size_t i = 0; i < rule->key.field_count; i++)
        if (fields >> i & 1 && values_at(rule, i))
            count *= values_at(rule, i)->texts.count;
    return count;
}

void combination_fill(const struct plan *plan, uint64_t fields, size_t number, struct value *row)
{
    for (size_t i = 0; i < plan->rule->key.field_count; i++) {
        const struct field_values *values = fields >> i & 1 ? values_at(plan->rule, i) : NULL;
        if (!values)
            continue;
        row[plan->key_fields[i]] =
            (struct value){slice_of(values->texts.at[number % values->texts.count]), VALUE_KNOWN};
        number /= values->texts.count;
    }
}
