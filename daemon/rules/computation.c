#include "rules/computation.h"

#include "model/tuple.h"

/*
 * The key's body is the watch's id(4), then for each source state(1) and a tuple of its name and its text. Columns go
 * by name, since the table may be altered before the computation is run.
 */
bool computation_append(const struct plan *watch, const struct column_list *sources, const struct value *row,
                        struct buf *queue)
{
    for (size_t i = 0; i < sources->count; i++)
        if (row[sources->at[i]].state == VALUE_UNKNOWN)
            return false;
    struct buf key = {0};
    lookup_key_begin(&key, LOOKUP_COMPUTATION, watch->rule->index);
    buf_add_le(&key, watch->watch->id, 4);
    for (size_t i = 0; i < sources->count; i++) {
        const struct value *value = &row[sources->at[i]];
        buf_add_le(&key, value->state, 1);
        tuple_add(&key, slice_of(watch->table->columns[sources->at[i]].name));
        tuple_add(&key, value->state == VALUE_KNOWN ? value->text : slice_of(""));
    }
    effect_append(queue, &(struct effect){EFFECT_LOOKUP, {watch->rule->index}, .key = buf_slice(&key)});
    buf_free(&key);
    return true;
}

const struct plan *computation_read(const struct plan *plan, struct slice key, struct row *row)
{
    struct cursor in = lookup_key_body(key);
    const struct plan *watch = plan_find_watch(plan, (uint32_t)cursor_le(&in, 4));
    if (!watch)
        return NULL;
    row_reserve(row, watch->table->column_count);
    for (struct slice rest = cursor_rest(&in), name; rest.size > 0;) {
        struct value value = {.state = (enum value_state)rest.data[0]};
        rest = slice_after(rest, 1);
        tuple_next(&rest, &name);
        tuple_next(&rest, &value.text);
        for (size_t i = 0; i < watch->table->column_count; i++)
            if (slice_is_nocase(name, watch->table->columns[i].name))
                row->values[i] = value;
    }
    return watch;
}
