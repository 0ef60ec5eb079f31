#include "rules/effects.h"

#include "rules/outbox.h"

void renderer_free(struct renderer *renderer)
{
    buf_free(&renderer->old_key);
    buf_free(&renderer->key);
    buf_free(&renderer->value);
    buf_free(&renderer->filters[0]);
    buf_free(&renderer->filters[1]);
}

void tuple_of_row(const struct plan *plan, const struct value *row, struct buf *tuple)
{
    for (size_t i = 0; i < plan->key_columns.count; i++)
        tuple_add(tuple, row[plan->key_columns.at[i]].text);
}

bool tuple_of_key(const struct plan *plan, struct slice key, struct buf *tuple)
{
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct buf text = {0};
    bool valid = pattern_match(plan->pattern, key, fields);
    for (size_t i = 0, field = 0; valid && i < plan->key_columns.count; i++) {
        while (plan->key_fields[field] != plan->key_columns.at[i]) /* the columns are in the order of first use */
            field++;
        text.size = 0;
        buf_add_slice(&text, fields[field]);
        valid = field_reverse(&plan->rule->key.fields[field], &text);
        tuple_add(tuple, buf_slice(&text));
    }
    buf_free(&text);
    return valid;
}

static enum value_state render_key(const struct plan *plan, const struct value *row, struct renderer *renderer,
                                   struct buf *key)
{
    buf_reset(key);
    return row ? template_render(&plan->rule->key, plan->key_fields, row, renderer->filters, key) : VALUE_NULL;
}

/* A hash has no NULL, so such a column has no field; and with no field there is no hash. */
static enum value_state render_hash(const struct plan *plan, const struct value *row, struct buf *out)
{
    for (size_t i = 0; i < plan->json_columns.count; i++) {
        unsigned column = plan->json_columns.at[i];
        if (row[column].state == VALUE_UNKNOWN)
            return VALUE_UNKNOWN;
        if (row[column].state == VALUE_KNOWN) {
            tuple_add(out, slice_of(plan->table->columns[column].name));
            tuple_add(out, row[column].text);
        }
    }
    return out->size > 0 ? VALUE_KNOWN : VALUE_NULL;
}

static enum value_state render_value(const struct plan *plan, const struct value *row, struct renderer *renderer)
{
    struct buf *out = &renderer->value;
    buf_reset(out);
    if (plan->rule->config->as_hash)
        return render_hash(plan, row, out);
    if (plan->rule->config->value)
        return template_render(&plan->rule->value, plan->value_fields, row, renderer->filters, out);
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

/* With two text fields, "a:b" and "c" give the same key as "a" and "b:c". Such a key must hold neither row. */
static bool may_be_shared(const struct plan *plan, struct slice key)
{
    return plan->text_field_count > 1 && !pattern_match(plan->pattern, key, NULL);
}

/* The effect for the key in `renderer->key`. */
static struct effect decide(const struct plan *plan, const struct value *row, bool doubtful, struct renderer *renderer)
{
    struct effect effect = {.op = EFFECT_DELETE, .origin = plan->rule->index, .key = buf_slice(&renderer->key)};
    if (plan->action == EFFECT_DELETE || may_be_shared(plan, effect.key))
        return effect;
    enum value_state state = doubtful ? VALUE_UNKNOWN : render_value(plan, row, renderer);
    if (state == VALUE_KNOWN) {
        effect.op = plan->action;
        effect.ttl = plan->ttl;
        effect.is_hash = plan->rule->config->as_hash;
        effect.value = buf_slice(&renderer->value);
    } else if (state == VALUE_UNKNOWN && plan->action == EFFECT_SET) {
        buf_reset(&renderer->value);
        tuple_of_row(plan, row, &renderer->value);
        effect.op = EFFECT_REREAD;
        effect.value = buf_slice(&renderer->value);
    }
    return effect;
}

bool effect_of_row(const struct plan *plan, const struct value *row, struct renderer *renderer, struct effect *effect)
{
    if (render_key(plan, row, renderer, &renderer->key) != VALUE_KNOWN)
        return false;
    *effect = decide(plan, row, false, renderer);
    return true;
}

static bool any_written(const struct column_list *columns, const struct value *row)
{
    for (size_t i = 0; i < columns->count; i++)
        if (row[columns->at[i]].written)
            return true;
    return false;
}

bool effects_of_change(const struct plan *plan, const struct value *before, const struct value *after, bool doubtful,
                       struct renderer *renderer, struct buf *queue)
{
    if (plan->rule->config->is_outbox)
        return before || !after || outbox_effect(plan, after, queue);
    if (before && after && plan->action != EFFECT_DELETE && !any_written(&plan->used_columns, after))
        return true;
    enum value_state old_state = render_key(plan, before, renderer, &renderer->old_key);
    enum value_state new_state = render_key(plan, after, renderer, &renderer->key);
    struct slice old_key = buf_slice(&renderer->old_key);
    if (old_state == VALUE_KNOWN && (new_state != VALUE_KNOWN || !slice_equal(old_key, buf_slice(&renderer->key))))
        effect_append(queue, &(struct effect){.op = EFFECT_DELETE, .origin = plan->rule->index, .key = old_key});
    if (after && new_state == VALUE_KNOWN) {
        struct effect effect = decide(plan, after, doubtful, renderer);
        effect_append(queue, &effect);
    }
    return old_state != VALUE_UNKNOWN && new_state != VALUE_UNKNOWN;
}
