#include "rules/partial_key.h"

#include "model/tuple.h"

/* The key's body is free_fields(8) and the name. The value is a tuple of the tied fields before their filters. */
enum { NAME_AT = LOOKUP_BODY_AT + 8 };

/* A name with a hashed field is never looked up in the store's index, so it only has to be unique to its values. */
static void add_hashed(struct buf *name, struct slice text)
{
    buf_printf(name, "(%zu)", text.size);
    buf_add_slice(name, text);
}

enum value_state partial_key_render(const struct plan *plan, uint64_t free_fields, const struct value *row,
                                    struct buf *scratch, struct buf *key)
{
    const struct template *template = &plan->rule->key;
    enum value_state state = VALUE_KNOWN;
    lookup_key_begin(key, LOOKUP_PARTIAL_KEY, plan->rule->index);
    buf_add_le(key, free_fields, 8);
    for (size_t i = 0; i < template->field_count; i++) {
        const struct value *value = free_fields >> i & 1 ? NULL : &row[plan->key_fields[i]];
        buf_add_slice(key, buf_slice(&template->fields[i].before));
        if (!value)
            buf_add_char(key, 0);
        else if (value->state == VALUE_NULL)
            return VALUE_NULL;
        else if (value->state == VALUE_UNKNOWN)
            state = VALUE_UNKNOWN;
        else if (template->fields[i].is_hashed)
            add_hashed(key, value->text);
        else
            field_render(&template->fields[i], value->text, scratch, key);
    }
    buf_add_slice(key, buf_slice(&template->after));
    return state;
}

void partial_key_add_tied(const struct plan *plan, uint64_t free_fields, const struct value *row, struct buf *value)
{
    for (size_t i = 0; i < plan->rule->key.field_count; i++)
        if (!(free_fields >> i & 1))
            tuple_add(value, row[plan->key_fields[i]].text);
}

bool effect_is_partial(const struct effect *effect)
{
    return effect_is_lookup(effect, LOOKUP_PARTIAL_KEY);
}

void partial_key_describe(const struct effect *effect, struct buf *text)
{
    for (size_t i = NAME_AT; i < effect->key.size; i++)
        buf_add(text, effect->key.data[i] ? &effect->key.data[i] : "*", 1);
}

uint64_t partial_key_free_fields(const struct effect *effect)
{
    struct cursor in = lookup_key_body(effect->key);
    return cursor_le(&in, 8);
}

void partial_key_read(struct partial_key *partial, const struct plan *plan, const struct effect *effect)
{
    struct slice rest = effect->value;
    partial->free_fields = partial_key_free_fields(effect);
    partial->name = slice_after(effect->key, NAME_AT);
    for (size_t i = 0; i < plan->rule->key.field_count; i++) {
        struct value *value = &partial->row[plan->key_fields[i]];
        *value = (struct value){.state = VALUE_KNOWN};
        if (!(partial->free_fields >> i & 1))
            tuple_next(&rest, &value->text);
    }
    partial->cached = rest;
}

/* A row may put a ':' in a tied field. In a free one, it makes the key someone else's. */
bool partial_key_name_of(const struct pattern *pattern, uint64_t free_fields, struct slice key, struct buf *name)
{
    struct slice fields[TEMPLATE_MAX_FIELDS];
    const char *copied = key.data;
    if (!pattern_match_with_colons_in(pattern, ~free_fields, key, fields))
        return false;
    buf_reset(name);
    for (size_t i = 0; i < pattern->template.field_count; i++) {
        if (!(free_fields >> i & 1))
            continue;
        buf_add(name, copied, (size_t)(fields[i].data - copied));
        buf_add_char(name, 0);
        copied = fields[i].data + fields[i].size;
    }
    buf_add(name, copied, (size_t)(key.data + key.size - copied));
    return true;
}

bool partial_keys_reach(const struct plan *plan, struct slice key)
{
    for (size_t i = 0; i < plan->free_set_count; i++)
        if (!pattern_match_with_colons_in(plan->pattern, ~plan->free_sets[i], key, NULL))
            return false;
    return true;
}

/* The index gives only keys, and a digest in one does not tell the value to run the query with. */
enum expansion plan_expansion(const struct plan *plan, uint64_t free_fields)
{
    const struct rule *rule = plan->rule;
    bool stores = plan->action != EFFECT_DELETE;
    if (free_fields & ~rule_listed_fields(rule))
        return EXPAND_FROM_INDEX;
    if (rule->config->prefill && !(free_fields & ~plan->crossed_fields))
        return EXPAND_TO_ALL;
    if (rule_has_index(rule) && !rule->config->bumps && (plan->reversible || !stores))
        return EXPAND_FROM_INDEX;
    return stores ? EXPAND_TO_CACHED : EXPAND_TO_ALL;
}
