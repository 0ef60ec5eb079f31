#include "source/select.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "row/real.h"
#include "source/literal.h"

/* The text protocol rounds a FLOAT, pads ZEROFILL and sends BIT as bytes; arithmetic gives the plain number. */
static void add_value_expression(struct buf *query, const struct column *column)
{
    encode_sql_name(query, column->name);
    if (column->kind == COLUMN_FLOAT || column->kind == COLUMN_DOUBLE)
        buf_add_text(query, " * 1e0");
    else if (column_is_number(column) && (column->kind != COLUMN_INTEGER || column->zerofill))
        buf_add_text(query, " + 0");
}

static bool sorts_by_number(const struct column *column)
{
    return column->kind == COLUMN_ENUM || column->kind == COLUMN_SET;
}

static void add_order_expression(struct buf *query, const struct column *column)
{
    buf_add_text(query, column->kind == COLUMN_TEXT ? "CAST(" : "");
    add_value_expression(query, column);
    buf_add_text(query, column->kind == COLUMN_TEXT ? " AS BINARY)" : sorts_by_number(column) ? " + 0" : "");
}

static void add_comparison(struct buf *cursor, const struct column *column, const char *sign, struct slice text)
{
    static const struct column number = {.kind = COLUMN_INTEGER};
    encode_sql_name(cursor, column->name);
    buf_add_text(cursor, sign);
    if (column->kind == COLUMN_TEXT)
        literal_add_stored(cursor, column, text);
    else
        literal_add(cursor, sorts_by_number(column) ? &number : column, text);
}

/* a > 1 OR (a = 1 AND (b > 2)): unlike (a, b) > (1, 2), every server reads this as a range of the index. */
static void set_cursor(struct buf *cursor, const struct table *table, const struct column_list *order, MYSQL_ROW fields,
                       const unsigned long *sizes)
{
    cursor->size = 0;
    for (size_t i = 0; i < order->count; i++) {
        const struct column *column = &table->columns[order->at[i]];
        add_comparison(cursor, column, " > ", (struct slice){fields[i], sizes[i]});
        if (i + 1 < order->count) {
            buf_add_text(cursor, " OR (");
            add_comparison(cursor, column, " = ", (struct slice){fields[i], sizes[i]});
            buf_add_text(cursor, " AND (");
        }
    }
    for (size_t i = 1; i < order->count; i++)
        buf_add_text(cursor, "))");
}

static void start_query(struct buf *query, const struct sql *sql, const struct selection *selection,
                        const struct column_list *order)
{
    const struct table *table = selection->table;
    buf_add_text(query, sql->mariadb || sql->version < 80000 ? "SELECT SQL_NO_CACHE " : "SELECT ");
    /* Not in the WHERE, where a filter that few rows meet would make a chunk long. */
    buf_printf(query, selection->filter ? "(%s) IS NOT TRUE" : "NULL", selection->filter);
    for (size_t i = 0; i < selection->columns->count; i++) {
        buf_add_text(query, ", ");
        add_value_expression(query, &table->columns[selection->columns->at[i]]);
    }
    for (size_t i = 0; order && i < order->count; i++) {
        buf_add_text(query, ", ");
        add_order_expression(query, &table->columns[order->at[i]]);
    }
    buf_add_text(query, " FROM ");
    sql_add_table(query, table->database, table->name);
    buf_add_text(query, " WHERE ");
}

struct slice select_repair_json(struct slice json, struct buf *out)
{
    out->size = 0;
    for (size_t i = 0; i < json.size; i++) {
        if (json.data[i] == '\x1f')
            buf_add_text(out, "\\u001f");
        else
            buf_add_char(out, json.data[i]);
    }
    return buf_slice(out);
}

static void read_row(struct row *row, const struct selection *selection, MYSQL_ROW fields, const unsigned long *sizes)
{
    for (size_t i = 0; i < selection->columns->count; i++) {
        unsigned index = selection->columns->at[i];
        enum column_kind kind = selection->table->columns[index].kind;
        struct value *value = &row->values[index];
        *value = (struct value){{fields[i], sizes[i]}, fields[i] ? VALUE_KNOWN : VALUE_NULL};
        if (fields[i] && (kind == COLUMN_FLOAT || kind == COLUMN_DOUBLE)) {
            struct buf *text = &row->scratch[index];
            double number = strtod(fields[i], NULL);
            text->size = 0;
            if (kind == COLUMN_FLOAT)
                real_add_float(text, (float)number);
            else
                real_add_double(text, number);
            value->text = buf_slice(text);
        } else if (kind == COLUMN_JSON && slice_has(value->text, '\x1f')) {
            value->text = select_repair_json(value->text, &row->scratch[index]);
        }
    }
}

/* Runs and frees `query`. The row numbered `limit` sets the cursor. */
static bool fetch(struct sql *sql, struct buf *query, const struct selection *selection,
                  const struct column_list *order, size_t limit, struct buf *cursor, struct error *error)
{
    MYSQL_RES *result = !sql_limit_time(sql, 0, error) || mysql_real_query(sql->mysql, query->data, query->size)
                            ? NULL
                            : mysql_use_result(sql->mysql);
    buf_free(query);
    if (!result)
        return sql_fail(sql, error);
    struct row row = {0};
    row_reserve(&row, selection->table->column_count);
    bool wanted = true;
    size_t count = 0, extra = 1 + selection->columns->count;
    for (MYSQL_ROW fields; wanted && (fields = mysql_fetch_row(result));) {
        const unsigned long *sizes = mysql_fetch_lengths(result);
        read_row(&row, selection, fields + 1, sizes + 1);
        wanted = selection->visit(selection->context, fields[0] && fields[0][0] == '1' ? NULL : row.values);
        if (++count == limit)
            set_cursor(cursor, selection->table, order, fields + extra, sizes + extra);
    }
    bool complete = !wanted ? FAIL(error, "the read was cancelled") : !mysql_errno(sql->mysql) || sql_fail(sql, error);
    if (!wanted)
        shutdown(mysql_get_socket(sql->mysql), SHUT_RDWR); /* or freeing the result would read the rest */
    if (complete && count < limit)
        cursor->size = 0;
    mysql_free_result(result);
    row_free(&row);
    return complete;
}

bool select_where(struct sql *sql, const struct selection *selection, struct slice condition, struct error *error)
{
    struct buf query = {0};
    start_query(&query, sql, selection, NULL);
    buf_add_slice(&query, condition);
    return fetch(sql, &query, selection, NULL, 0, NULL, error);
}

bool select_chunk(struct sql *sql, const struct selection *selection, const struct column_list *order, size_t limit,
                  struct buf *cursor, struct error *error)
{
    const struct table *table = selection->table;
    struct buf query = {0};
    start_query(&query, sql, selection, order);
    buf_printf(&query, "(%s)", cursor->size ? buf_text(cursor) : "TRUE");
    for (size_t i = 0; !table->has_primary_key && i < order->count; i++) { /* such a row has no key */
        buf_add_text(&query, " AND ");
        encode_sql_name(&query, table->columns[order->at[i]].name);
        buf_add_text(&query, " IS NOT NULL");
    }
    for (size_t i = 0; i < order->count; i++) {
        buf_add_text(&query, i ? ", " : " ORDER BY ");
        encode_sql_name(&query, table->columns[order->at[i]].name);
    }
    buf_printf(&query, " LIMIT %zu", limit);
    return fetch(sql, &query, selection, order, limit, cursor, error);
}

bool select_seek_random(struct sql *sql, const struct table *table, const struct column_list *order, struct buf *cursor,
                        struct error *error)
{
    const struct column *column = &table->columns[order->at[0]];
    if (column->kind != COLUMN_INTEGER)
        return true;
    struct buf name = {0}, query = {0}, start = {0};
    encode_sql_name(&name, column->name);
    buf_printf(&query, "SELECT MIN(%s) * 1e0 + RAND() * (MAX(%s) * 1e0 - MIN(%s)) FROM ", buf_text(&name),
               buf_text(&name), buf_text(&name));
    sql_add_table(&query, table->database, table->name);
    bool read = sql_value(sql, buf_text(&query), &start, error);
    cursor->size = 0;
    if (start.size > 0)
        buf_printf(cursor, "%s >= %.0f", buf_text(&name), strtod(buf_text(&start), NULL));
    buf_free(&name);
    buf_free(&query);
    buf_free(&start);
    return read;
}
