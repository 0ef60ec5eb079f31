#include "reads/key_list.h"

#include "base/random.h"
#include "rules/field_values.h"

/* Gives the columns of the query plan's table that `keys` selects, and returns how many there are. */
static size_t list_selected(const struct plan *plan, unsigned *columns)
{
    size_t count = 0;
    for (unsigned i = 0; i < plan->table->column_count; i++)
        if (!query_has_column(plan, plan->crossed_fields, i))
            columns[count++] = i;
    return count;
}

bool key_list_exists(const struct plan *plan)
{
    return plan->rule->keys.sql || list_selected(plan, (unsigned[TEMPLATE_MAX_FIELDS]){0}) == 0;
}

/* An exact listing orders text by its bytes, so that no collation makes two keys one. No index has that order. */
static bool sorts_as_bytes(const struct column *column, bool exact)
{
    return exact && column->kind >= COLUMN_TEXT && column->kind != COLUMN_BINARY;
}

static void add_field(struct buf *sql, const char *before, const struct column *column, bool exact, const char *after)
{
    buf_printf(sql, "%s%s", before, sorts_as_bytes(column, exact) ? "CAST(CONVERT(" : "");
    encode_sql_name(sql, column->name);
    buf_printf(sql, "%s%s", sorts_as_bytes(column, exact) ? " USING utf8mb4) AS BINARY)" : "", after);
}

/*
 * With a cursor, it takes each field twice, and the last once. An exact listing may have stopped among the combinations
 * of one row, so it takes that row again.
 */
static void write_listing(struct buf *sql, const struct plan *plan, const struct column_list *selected, bool has_cursor,
                          size_t sample)
{
    const struct column *columns = plan->table->columns;
    size_t last = selected->count - 1;
    bool exact = sample == 0;
    for (size_t i = 0; i <= last; i++)
        add_field(sql, i == 0 ? "SELECT DISTINCT " : ", ", &columns[selected->at[i]], exact, "");
    buf_printf(sql, " FROM (%s) AS stoker_keys", plan->rule->keys.sql);
    for (size_t i = 0; i <= last; i++)
        add_field(sql, i == 0 ? " WHERE " : " AND ", &columns[selected->at[i]], exact, " IS NOT NULL");
    for (size_t i = 0; has_cursor && i <= last; i++) {
        add_field(sql, " AND (", &columns[selected->at[i]], exact,
                  i == last && exact && plan->crossed_fields ? " >= ?" : " > ?");
        if (i < last)
            add_field(sql, " OR ", &columns[selected->at[i]], exact, " = ?");
    }
    for (size_t i = 0; has_cursor && i <= last; i++)
        buf_add_char(sql, ')');
    for (size_t i = 0; i <= last; i++)
        buf_printf(sql, "%s%zu", i == 0 ? " ORDER BY " : ", ", i + 1);
    if (!exact)
        buf_printf(sql, " LIMIT %zu", sample);
}

struct keeping {
    const struct querier *querier;
    struct column_list selected;
    struct worklist *list;
    bool is_sample, going;
};

/* Adds a key for each combination of the crossed fields' values. A sample takes one of them. */
static bool keep_keys(void *context, const struct table *result, const struct value *row)
{
    struct keeping *keeping = context;
    const struct plan *plan = keeping->querier->plan;
    size_t count = combination_count(plan->rule, plan->crossed_fields);
    size_t first = keeping->is_sample ? random_below((uint32_t)count) : 0, end = keeping->is_sample ? first + 1 : count;
    struct value fields[TEMPLATE_MAX_FIELDS];
    struct buf tuple = {0};
    (void)result;
    for (size_t i = 0; i < keeping->selected.count; i++)
        fields[keeping->selected.at[i]] = row[i];
    for (size_t i = first; keeping->going && i < end; i++) {
        buf_reset(&tuple);
        combination_fill(plan, plan->crossed_fields, i, fields);
        tuple_of_row(plan, fields, &tuple);
        keeping->going = worklist_add(keeping->list, buf_slice(&tuple), keeping->querier->error);
    }
    buf_free(&tuple);
    return keeping->going;
}

/* The cursor is the tuple of the last key so far, in hex. */
bool key_list_read(const struct querier *q, struct slice cursor, size_t sample, struct worklist *list)
{
    unsigned selected[TEMPLATE_MAX_FIELDS];
    struct keeping keeping = {q, {selected, list_selected(q->plan, selected)}, list, sample > 0, .going = true};
    if (keeping.selected.count == 0)
        return keep_keys(&keeping, NULL, NULL);
    struct argument arguments[2 * TEMPLATE_MAX_FIELDS];
    struct value fields[TEMPLATE_MAX_FIELDS];
    struct buf after = {0}, sql = {0};
    decode_hex(&after, cursor);
    bool has_cursor = query_read_fields(q->plan, buf_slice(&after), fields);
    size_t count = has_cursor ? 2 * keeping.selected.count - 1 : 0;
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &q->plan->table->columns[selected[i / 2]];
        arguments[i] = (struct argument){sorts_as_bytes(column, sample == 0) ? COLUMN_BINARY : column->kind,
                                         fields[selected[i / 2]]};
    }
    write_listing(&sql, q->plan, &keeping.selected, has_cursor, sample);
    struct execution execution = query_execution(q->plan, &q->plan->rule->keys, buf_text(&sql), arguments, count);
    execution.timeout_ms = 0;
    execution.is_nested = true;
    execution.visit = keep_keys;
    execution.context = &keeping;
    bool read = (prepared_run(q->sql, &execution, q->error) && keeping.going) || WRAP(q->error, "keys");
    buf_free(&after);
    buf_free(&sql);
    return read;
}

bool key_list_emit(const struct querier *q, struct worklist *list, size_t limit, struct buf *cursor, size_t *count)
{
    struct renderer renderer = {0};
    struct value fields[TEMPLATE_MAX_FIELDS];
    struct slice tuple = {0};
    struct effect effect;
    bool going = true;
    for (*count = 0; going && *count < limit && list->taken < list->count; ++*count) {
        going = worklist_take(list, &tuple, q->error);
        if (going && query_read_fields(q->plan, tuple, fields) && effect_of_row(q->plan, fields, &renderer, &effect))
            going = q->results->emit(q->results->context, &effect, fields);
    }
    cursor->size = 0;
    if (going && list->taken < list->count)
        encode_hex(cursor, tuple);
    renderer_free(&renderer);
    return going;
}
