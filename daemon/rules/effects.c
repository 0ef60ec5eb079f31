#include "rules/effects.h"

#include "base/per_row.h"
#include "rules/date_parts.h"
#include "rules/format.h"
#include "rules/outbox.h"
#include "rules/partial_key.h"
#include "rules/ttl.h"

void renderer_free(struct renderer *renderer)
{
    buf_free(&renderer->old_key);
    buf_free(&renderer->key);
    buf_free(&renderer->value);
    buf_free(&renderer->text);
    buf_free(&renderer->filtered);
}

void tuple_of_row(const struct plan *plan, const struct value *row, struct buf *tuple)
{
    for (size_t i = 0; i < plan->key_columns.count; i++)
        tuple_add(tuple,
                  row[plan->key_columns.at[i]].state == VALUE_KNOWN ? row[plan->key_columns.at[i]].text : slice_of(""));
}

bool tuple_of_fields(const struct plan *plan, const struct column_list *columns, const struct slice *fields,
                     struct buf *tuple)
{
    struct buf text = {0};
    bool valid = true;
    for (size_t i = 0, field = 0; valid && i < columns->count; i++) {
        while (plan->key_fields[field] != columns->at[i]) /* the columns are in the order of first use */
            field++;
        text.size = 0;
        buf_add_slice(&text, fields[field]);
        valid = field_reverse(&plan->rule->key.fields[field], &plan->table->columns[plan->key_fields[field]], &text);
        tuple_add(tuple, buf_slice(&text));
    }
    buf_free(&text);
    return valid;
}

bool tuple_of_key(const struct plan *plan, struct slice key, struct buf *tuple)
{
    struct slice fields[TEMPLATE_MAX_FIELDS];
    return pattern_read_fields(plan->pattern, key, fields) && tuple_of_fields(plan, &plan->key_columns, fields, tuple);
}

static enum value_state render_lookup(const struct plan *plan, const struct value *row, struct buf *key)
{
    for (size_t i = 0; i < plan->key_columns.count; i++)
        if (row[plan->key_columns.at[i]].state == VALUE_UNKNOWN)
            return VALUE_UNKNOWN;
    lookup_key_begin(key, LOOKUP_ARGUMENTS, plan->rule->index);
    buf_add_le(key, plan->watch->id, 4);
    for (size_t i = 0; i < plan->key_columns.count; i++)
        buf_add_char(key, (char)row[plan->key_columns.at[i]].state);
    tuple_of_row(plan, row, key);
    return VALUE_KNOWN;
}

const struct plan *effect_read_lookup(const struct plan *query_plan, struct slice key, struct value *arguments)
{
    struct cursor in = lookup_key_body(key);
    const struct plan *plan = plan_find_watch(query_plan, (uint32_t)cursor_le(&in, 4));
    if (!plan)
        return NULL;
    struct slice states = cursor_take(&in, plan->key_columns.count), tuple = cursor_rest(&in);
    for (size_t i = 0; i < states.size; i++) {
        arguments[i].state = (enum value_state)states.data[i];
        tuple_next(&tuple, &arguments[i].text);
    }
    return plan;
}

const struct plan *effect_batching_watch(const struct plan *query_plan, const struct effect *effect)
{
    if (!query_plan || !effect_is_lookup(effect, LOOKUP_ARGUMENTS))
        return NULL;
    struct cursor in = lookup_key_body(effect->key);
    const struct plan *plan = plan_find_watch(query_plan, (uint32_t)cursor_le(&in, 4));
    return plan && plan->watch->is_batched ? plan : NULL;
}

void effect_append_as(struct buf *effects, struct effect effect, struct rule_id rule)
{
    effect.rule = rule;
    effect_append(effects, &effect);
    if (effect.op != EFFECT_LOOKUP)
        return;
    char *index = effects->data + effects->size - effect.value.size - effect.key.size + LOOKUP_RULE_AT;
    for (unsigned i = 0; i < 4; i++)
        index[i] = (char)(rule.index >> 8 * i);
}

static uint64_t free_fields_of(const struct plan *plan)
{
    return plan->watch && !plan->lookup ? plan->watch->free_fields : 0;
}

static enum value_state render_key(const struct plan *plan, const struct value *row, struct renderer *renderer,
                                   struct buf *key)
{
    buf_reset(key);
    if (!row)
        return VALUE_NULL;
    if (free_fields_of(plan))
        return partial_key_render(plan, free_fields_of(plan), row, &renderer->filtered, key);
    return plan->lookup ? render_lookup(plan, row, key)
                        : template_render(&plan->rule->key, plan->key_fields, row, &renderer->filtered, key);
}

static enum value_state render_json(const struct plan *plan, const struct value *row, struct buf *out)
{
    for (size_t i = 0; i < plan->json_columns.count; i++) {
        unsigned column = plan->json_columns.at[i];
        if (row[column].state == VALUE_UNKNOWN)
            return VALUE_UNKNOWN;
        buf_add_slice(out, buf_slice(&plan->json_names[i]));
        value_add_json(out, &plan->table->columns[column], &row[column]);
    }
    buf_add_char(out, '}');
    return VALUE_KNOWN;
}

/* Redis cannot hold a hash with no fields, so an empty result counts as NULL. */
static enum value_state render_encoded(const struct plan *plan, const struct value *row, enum encoding encoding,
                                       struct renderer *renderer)
{
    struct buf *out = &renderer->value;
    enum value_state state = VALUE_KNOWN;
    for (size_t i = 0; i < plan->json_columns.count; i++)
        if (row[plan->json_columns.at[i]].state == VALUE_UNKNOWN)
            return VALUE_UNKNOWN;
    format_begin(out, encoding);
    if (plan->rule->config->value) {
        buf_reset(&renderer->text);
        state = template_render(&plan->rule->value, plan->value_fields, row, &renderer->filtered, &renderer->text);
        format_text(out, encoding, buf_slice(&renderer->text));
    } else {
        format_row(out, encoding, plan->table, &plan->json_columns, row);
    }
    format_end(out, encoding);
    return out->size > 0 ? state : VALUE_NULL;
}

static enum value_state render_value(const struct plan *plan, const struct value *row, enum encoding encoding,
                                     struct renderer *renderer)
{
    struct buf *out = &renderer->value;
    buf_reset(out);
    if (plan->ttl_column >= 0 && row[plan->ttl_column].state == VALUE_UNKNOWN)
        return VALUE_UNKNOWN;
    if (encoding != ENCODING_TEXT)
        return render_encoded(plan, row, encoding, renderer);
    if (plan->rule->config->value)
        return template_render(&plan->rule->value, plan->value_fields, row, &renderer->filtered, out);
    return render_json(plan, row, out);
}

/* With two text fields, "a:b" and "c" give the same key as "a" and "b:c". Such a key must hold neither row. */
static bool may_be_shared(const struct plan *plan, struct slice key)
{
    return plan->text_field_count > 1 && plan->pattern && !pattern_match(plan->pattern, key, NULL);
}

static struct effect with_tuple(const struct plan *plan, enum effect_op op, const struct value *row, struct slice key,
                                struct renderer *renderer)
{
    buf_reset(&renderer->value);
    tuple_of_row(plan, row, &renderer->value);
    return (struct effect){op, {plan->rule->index}, .key = key, .value = buf_slice(&renderer->value)};
}

static struct effect with_tied_fields(const struct plan *plan, uint64_t free_fields, const struct value *row,
                                      struct slice key, struct renderer *renderer)
{
    buf_reset(&renderer->value);
    partial_key_add_tied(plan, free_fields, row, &renderer->value);
    return (struct effect){EFFECT_LOOKUP, {plan->rule->index}, .key = key, .value = buf_slice(&renderer->value)};
}

/* The effect for a key that the row had, or has but does not give the value of. */
static struct effect invalidate(const struct plan *plan, const struct value *row, struct slice key,
                                struct renderer *renderer)
{
    if (free_fields_of(plan))
        return with_tied_fields(plan, free_fields_of(plan), row, key, renderer);
    if (plan->action != EFFECT_DELETE && plan->rule->query.sql && !plan->lookup && !may_be_shared(plan, key))
        return with_tuple(plan, EFFECT_QUERY, row, key, renderer);
    return (struct effect){plan->lookup ? EFFECT_LOOKUP : EFFECT_DELETE, {plan->rule->index}, .key = key};
}

/* Gives the effect for the key in `renderer->key`. */
static void decide(const struct plan *plan, const struct value *row, bool unproven, struct renderer *renderer,
                   struct effect *effect)
{
    const struct rule_config *config = plan->rule->config;
    struct slice key = buf_slice(&renderer->key);
    if (plan->action == EFFECT_DELETE || config->kind == RULE_WATCHES || may_be_shared(plan, key)) {
        *effect = invalidate(plan, row, key, renderer);
        return;
    }
    enum encoding encoding = rule_encoding(plan->rule);
    enum value_state state = unproven ? VALUE_UNKNOWN : render_value(plan, row, encoding, renderer);
    if (state != VALUE_KNOWN) {
        bool rereads = state == VALUE_UNKNOWN && plan->action == EFFECT_SET;
        *effect = rereads ? with_tuple(plan, EFFECT_REREAD, row, key, renderer)
                          : (struct effect){EFFECT_DELETE, {plan->rule->index}, .key = key};
        return;
    }
    *effect = (struct effect){plan->action, {plan->rule->index}, 0, key, buf_slice(&renderer->value), encoding};
    if (plan->ttl_column >= 0)
        ttl_apply(config, &plan->table->columns[plan->ttl_column], &row[plan->ttl_column], effect);
    else if (config->ttl_ms)
        ttl_apply(config, NULL, NULL, effect);
}

bool effect_of_row(const struct plan *plan, const struct value *row, struct renderer *renderer, struct effect *effect)
{
    struct value fields[TEMPLATE_MAX_FIELDS];
    if (plan->by_fields) {
        row = date_parts_row(plan, row, fields);
        plan = plan->by_fields;
    }
    if (render_key(plan, row, renderer, &renderer->key) != VALUE_KNOWN)
        return false;
    decide(plan, row, false, renderer, effect);
    return true;
}

bool effect_of_fields(const struct plan *plan, uint64_t free_fields, const struct value *row, struct renderer *renderer,
                      struct effect *effect)
{
    if (!free_fields)
        return effect_of_row(plan, row, renderer, effect);
    buf_reset(&renderer->key);
    if (partial_key_render(plan, free_fields, row, &renderer->filtered, &renderer->key) != VALUE_KNOWN)
        return false;
    *effect = with_tied_fields(plan, free_fields, row, buf_slice(&renderer->key), renderer);
    return true;
}

/* A row that was read by an unproven definition may match, whatever its values seem to be. */
static enum judgement judge(const struct plan *plan, const struct value *row, bool unproven)
{
    return !row ? MATCH_NO : !plan->where ? MATCH_YES : unproven ? MATCH_UNSURE : condition_judge(plan->where, row);
}

bool effects_lack_key(const struct plan *plan, const struct value *row, struct renderer *renderer)
{
    struct value fields[TEMPLATE_MAX_FIELDS];
    if (judge(plan, row, false) == MATCH_NO)
        return false;
    if (plan->by_fields)
        return effects_lack_key(plan->by_fields, date_parts_row(plan, row, fields), renderer);
    return render_key(plan, row, renderer, &renderer->key) == VALUE_UNKNOWN;
}

/* Not inlined, to keep its arrays off the stack of every other row. */
OUT_OF_LINE static bool effects_by_fields(const struct plan *plan, const struct value *before,
                                          const struct value *after, struct renderer *renderer, struct buf *queue)
{
    struct value fields[2][TEMPLATE_MAX_FIELDS];
    return effects_of_change(plan->by_fields, date_parts_row(plan, before, fields[0]),
                             date_parts_row(plan, after, fields[1]), false, renderer, queue);
}

bool effects_of_change(const struct plan *plan, const struct value *before, const struct value *after, bool unproven,
                       struct renderer *renderer, struct buf *queue)
{
    if (plan->rule->config->kind == RULE_OUTBOX)
        return before || !after || outbox_effect(plan, after, &renderer->value, queue);
    enum judgement match = judge(plan, after, unproven);
    before = before == after || judge(plan, before, unproven) == MATCH_NO ? NULL : before;
    after = match == MATCH_NO ? NULL : after;
    if (plan->by_fields)
        return effects_by_fields(plan, before, after, renderer, queue);
    enum value_state old_state = render_key(plan, before, renderer, &renderer->old_key);
    enum value_state new_state = render_key(plan, after, renderer, &renderer->key);
    struct slice old_key = buf_slice(&renderer->old_key);
    if (before && old_state == VALUE_KNOWN &&
        (new_state != VALUE_KNOWN || !slice_equal(old_key, buf_slice(&renderer->key)))) {
        struct effect effect = invalidate(plan, before, old_key, renderer);
        effect_append(queue, &effect);
    }
    if (after && new_state == VALUE_KNOWN) {
        struct effect effect;
        decide(plan, after, unproven || match == MATCH_UNSURE, renderer, &effect);
        effect_append(queue, &effect);
    }
    return old_state != VALUE_UNKNOWN && new_state != VALUE_UNKNOWN;
}
