/* The part of select.h that finds rows by the values of some columns. */
#include <stdlib.h>

#include "base/alloc.h"
#include "model/real.h"
#include "model/tuple.h"
#include "source/literal.h"
#include "source/prepared.h"
#include "source/select_parts.h"

enum { SELECTS_PER_UNION = 32, MAX_FORCED_LIST_BYTES = 128 << 10 };

/* A search for rows by the values of some columns. */
struct search {
    struct sql *sql;
    const struct selection *selection;
    const struct column_list *columns;
    const struct index *index; /* to force, or NULL */
    bool (*add_literal)(struct buf *query, const struct column *column, struct slice text);
};

/* Appends a conjunction, or an item of an IN list. Returns false, and appends nothing, if no row can match. */
static bool add_alternative(struct buf *query, const struct search *search, struct slice tuple, bool is_item)
{
    size_t before = query->size;
    for (size_t i = 0; i < search->columns->count; i++) {
        const struct column *column = &search->selection->table->columns[search->columns->at[i]];
        struct slice text;
        if (!is_item)
            sql_format(query, "%s%I = ", i ? " AND " : "", column->name);
        if (!tuple_next(&tuple, &text) || !search->add_literal(query, column, text)) {
            query->size = before;
            return false;
        }
    }
    return true;
}

/* Returns false if no row can match. */
static bool write_list(struct buf *query, const struct search *search, struct slice tuples)
{
    const struct table *table = search->selection->table;
    bool is_list = search->columns->count == 1;
    const char *separator = is_list ? ", " : " OR ";
    select_start_query(query, search->sql, search->selection);
    select_add_from(query, table, search->index);
    if (is_list)
        encode_sql_name(query, table->columns[search->columns->at[0]].name);
    buf_add_text(query, is_list ? " IN (" : "(");
    size_t empty_size = query->size;
    for (struct slice tuple; tuple_next(&tuples, &tuple);)
        if (add_alternative(query, search, tuple, is_list))
            buf_add_text(query, separator);
    if (query->size == empty_size)
        return false;
    query->size -= strlen(separator);
    buf_add_char(query, ')');
    return true;
}

static bool search_by_list(const struct search *search, struct slice tuples, struct error *error)
{
    struct buf query = {0};
    if (write_list(&query, search, tuples))
        return select_fetch(search->sql, &query, search->selection, NULL, 0, NULL, error);
    buf_free(&query);
    return true;
}

/* Each tuple gets a SELECT of its own. A statement joins only a few of those, as each opens the table once more. */
static bool search_one_by_one(const struct search *search, struct slice tuples, struct error *error)
{
    bool read = true;
    while (read && tuples.size > 0) {
        struct buf query = {0};
        struct slice tuple;
        for (size_t i = 0; i < SELECTS_PER_UNION && tuple_next(&tuples, &tuple); i++) {
            buf_add_text(&query, i ? " UNION ALL " : "");
            select_start_query(&query, search->sql, search->selection);
            select_add_from(&query, search->selection->table, search->index);
            if (!add_alternative(&query, search, tuple, false))
                buf_add_text(&query, "FALSE");
        }
        read = select_fetch(search->sql, &query, search->selection, NULL, 0, NULL, error);
    }
    return read;
}

/* This counts bytes for characters, which errs on the safe side. */
static bool exceeds_limits(struct slice tuple, const size_t *limits, size_t count)
{
    struct slice text;
    for (size_t i = 0; i < count && tuple_next(&tuple, &text); i++)
        if (limits[i] && text.size > limits[i])
            return true;
    return false;
}

static bool search_rows(const struct search *search, struct slice tuples, struct error *error)
{
    size_t *limits = index_range_limits(search->sql, search->selection->table, search->columns, error);
    if (!limits)
        return false;
    struct buf listed = {0}, lone = {0};
    for (struct slice tuple; tuple_next(&tuples, &tuple);)
        tuple_add(exceeds_limits(tuple, limits, search->columns->count) ? &lone : &listed, tuple);
    bool read = search_by_list(search, buf_slice(&listed), error) && search_one_by_one(search, buf_slice(&lone), error);
    buf_free(&listed);
    buf_free(&lone);
    free(limits);
    return read;
}

/* The primary key, if the columns include all of it. Unforced, MariaDB scans a small table for a long list. */
static const struct index *index_to_force(const struct table *table, const struct column_list *columns)
{
    static const struct index primary = {.name = "PRIMARY"};
    return table->has_primary_key && column_list_has_all(columns, table->uniques) ? &primary : NULL;
}

/* A list that fits in one UNION is not worth the question. */
static bool ask_if_list_has_ranges(const struct search *search, struct slice tuples, bool *has_ranges,
                                   struct error *error)
{
    struct buf query = {0};
    size_t count = 0;
    for (struct slice rest = tuples; tuple_next(&rest, &(struct slice){0});)
        count++;
    buf_add_text(&query, "EXPLAIN FORMAT=TRADITIONAL ");
    bool asks = count > SELECTS_PER_UNION && tuples.size <= MAX_FORCED_LIST_BYTES && write_list(&query, search, tuples);
    MYSQL_RES *plan = asks ? sql_query(search->sql, buf_text(&query), error) : NULL;
    MYSQL_ROW step = plan ? mysql_fetch_row(plan) : NULL;
    *has_ranges = step && strcmp(sql_field(plan, step, "type"), "range") == 0;
    buf_free(&query);
    mysql_free_result(plan);
    return !asks || plan;
}

/*
 * A list costs the server a third as much as a SELECT for each value. But with stale statistics it reads all of a
 * forced index for a list, which it never does for a lone equality.
 */
static bool search_by_index(const struct search *search, struct slice tuples, struct error *error)
{
    bool has_ranges;
    return ask_if_list_has_ranges(search, tuples, &has_ranges, error) &&
           (has_ranges ? search_rows : search_one_by_one)(search, tuples, error);
}

bool select_by_values(struct sql *sql, const struct selection *selection, const struct column_list *columns,
                      const struct index *index, struct slice tuples, struct error *error)
{
    struct search search = {sql, selection, columns, index, literal_add};
    if (index && index->name)
        return search_by_index(&search, tuples, error);
    search.index = index_to_force(selection->table, columns);
    return search_rows(&search, tuples, error);
}

/* A search by bound parameters, with room for the rows that it finds. */
struct bound_search {
    struct search search;
    int64_t timeout_ms;
    struct row row;
};

static bool add_parameter(struct buf *query, const struct column *column, struct slice text)
{
    (void)text;
    literal_add_parameter(query, column);
    return true;
}

/* A FLOAT comes as the double that it widens to. */
static bool visit_result(void *context, const struct table *result, const struct value *fields)
{
    struct bound_search *bound = context;
    const struct selection *selection = bound->search.selection;
    (void)result;
    for (size_t i = 0; i < selection->columns->count; i++) {
        unsigned index = selection->columns->at[i];
        struct value *value = &bound->row.values[index];
        struct buf *text = &bound->row.scratch[index];
        *value = fields[1 + i];
        if (value->state != VALUE_KNOWN || selection->table->columns[index].kind != COLUMN_FLOAT)
            continue;
        text->size = 0;
        buf_add_slice(text, value->text);
        float number = (float)strtod(buf_text(text), NULL);
        text->size = 0;
        real_add_float(text, number);
        value->text = buf_slice(text);
    }
    bool fails_filter = fields[0].state == VALUE_KNOWN && slice_is(fields[0].text, "1");
    return selection->visit(selection->context, fails_filter ? NULL : bound->row.values);
}

/* The last tuple is repeated until there are 1, 4, 16 and so on, so that a few statements serve every count. */
static void pad_tuples(struct buf *padded, struct slice tuples)
{
    struct slice last = {0};
    size_t count = 0, wanted = 1;
    buf_add_slice(padded, tuples);
    for (struct slice tuple; tuple_next(&tuples, &tuple); count++)
        last = tuple;
    while (wanted < count)
        wanted *= 4;
    for (; count > 0 && count < wanted; count++)
        tuple_add(padded, last);
}

static bool run_bound_search(struct bound_search *bound, struct slice tuples, struct error *error)
{
    const struct search *search = &bound->search;
    const struct table *table = search->selection->table;
    struct buf padded = {0}, query = {0};
    struct argument *arguments = NULL;
    size_t count = 0;
    pad_tuples(&padded, tuples);
    for (struct slice rest = buf_slice(&padded), tuple, text; tuple_next(&rest, &tuple);)
        for (size_t i = 0; tuple_next(&tuple, &text); i++)
            *APPEND(arguments, count) =
                (struct argument){table->columns[search->columns->at[i]].kind, {text, VALUE_KNOWN}};
    bool read = !write_list(&query, search, buf_slice(&padded)) ||
                prepared_run(search->sql,
                             &(struct execution){table->database, buf_text(&query), arguments, count, bound->timeout_ms,
                                                 visit_result, .context = bound},
                             error);
    free(arguments);
    buf_free(&query);
    buf_free(&padded);
    return read;
}

/* A value that would make the server scan for a list is looked up alone. */
static bool run_bound_searches(struct bound_search *bound, struct slice tuples, struct error *error)
{
    const struct search *search = &bound->search;
    size_t *limits = index_range_limits(search->sql, search->selection->table, search->columns, error);
    struct buf listed = {0};
    bool read = limits != NULL;
    for (struct slice rest = tuples, tuple; read && tuple_next(&rest, &tuple); tuples = rest) {
        if (exceeds_limits(tuple, limits, search->columns->count))
            read = run_bound_search(bound, (struct slice){tuples.data, tuples.size - rest.size}, error);
        else
            tuple_add(&listed, tuple);
    }
    read = read && run_bound_search(bound, buf_slice(&listed), error);
    buf_free(&listed);
    free(limits);
    return read;
}

bool select_by_arguments(struct sql *sql, const struct selection *selection, const struct column_list *columns,
                         struct slice tuples, int64_t timeout_ms, struct error *error)
{
    struct bound_search bound = {{sql, selection, columns, index_to_force(selection->table, columns), add_parameter},
                                 .timeout_ms = timeout_ms};
    struct slice rest = tuples;
    bool is_lone = tuple_next(&rest, &(struct slice){0}) && rest.size == 0;
    row_reserve(&bound.row, selection->table->column_count);
    bool read = (is_lone ? run_bound_search : run_bound_searches)(&bound, tuples, error);
    row_free(&bound.row);
    return read;
}

/* With `names`, the values are called c0, c1 and so on. One that its column cannot hold becomes NULL. */
static void add_literals(struct buf *query, const struct table *table, const struct column_list *columns,
                         struct slice tuple, bool names)
{
    struct slice text;
    for (size_t i = 0; i < columns->count && tuple_next(&tuple, &text); i++) {
        buf_add_text(query, i ? ", " : "");
        size_t before = query->size;
        if (!literal_add(query, &table->columns[columns->at[i]], text)) {
            query->size = before;
            buf_add_text(query, "NULL");
        }
        if (names)
            buf_printf(query, " AS c%zu", i);
    }
}

bool select_equal(struct sql *sql, const struct table *table, const struct column_list *columns,
                  const struct slice *candidates, size_t count, struct slice tuples, struct buf *equal,
                  struct error *error)
{
    struct buf query = {0};
    for (size_t i = 0; i < count && i < SELECT_MAX_CANDIDATES; i++) {
        buf_printf(&query, "%sSELECT %zu AS n, ", i ? " UNION ALL " : "SELECT n FROM (", i);
        add_literals(&query, table, columns, candidates[i], true);
    }
    for (size_t i = 0; i < columns->count; i++)
        buf_printf(&query, "%sc%zu", i ? ", " : ") AS candidates WHERE (", i);
    const char *separator = ") IN ((";
    for (struct slice tuple; tuple_next(&tuples, &tuple); separator = "), (") {
        buf_add_text(&query, separator);
        add_literals(&query, table, columns, tuple, false);
    }
    buf_add_text(&query, "))");
    MYSQL_RES *result = select_open_result(sql, &query, error);
    if (!result)
        return false;
    for (MYSQL_ROW fields; (fields = mysql_fetch_row(result));) {
        size_t index = fields[0] ? strtoul(fields[0], NULL, 10) : count;
        if (index < count)
            tuple_add(equal, candidates[index]);
    }
    return select_close_result(sql, result, true, error);
}

bool select_by_entries(struct sql *sql, const struct selection *selection, const struct index *index,
                       struct slice entries, struct error *error)
{
    return search_rows(&(struct search){sql, selection, &index->columns, index, select_add_order_literal}, entries,
                       error);
}
