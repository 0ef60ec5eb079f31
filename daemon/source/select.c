#include "source/select.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/random.h"
#include "model/real.h"
#include "model/tuple.h"
#include "source/literal.h"
#include "source/select_parts.h"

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

/* A `limit` other than 0 cuts a string to so many characters. */
static void add_order_expression(struct buf *query, const struct column *column, size_t limit)
{
    buf_add_text(query, column->kind == COLUMN_TEXT ? "CAST(" : "");
    buf_add_text(query, limit ? "LEFT(" : "");
    add_value_expression(query, column);
    if (limit)
        buf_printf(query, ", %zu)", limit);
    buf_add_text(query, column->kind == COLUMN_TEXT ? " AS BINARY)" : sorts_by_number(column) ? " + 0" : "");
}

bool select_add_order_literal(struct buf *query, const struct column *column, struct slice text)
{
    static const struct column number = {.kind = COLUMN_INTEGER};
    if (column->kind != COLUMN_TEXT)
        return literal_add(query, sorts_by_number(column) ? &number : column, text);
    literal_add_stored(query, column, text);
    return true;
}

static void add_comparison(struct buf *query, const struct column *column, const char *sign, struct slice text)
{
    sql_format(query, "%I%s", column->name, sign);
    select_add_order_literal(query, column, text);
}

/* No server reads an inequality on an ENUM as a range of an index, so this lists the numbers that meet it. */
static void add_enums_above(struct buf *query, const struct column *column, size_t number)
{
    if (number >= column->label_count) {
        buf_add_text(query, "FALSE");
        return;
    }
    encode_sql_name(query, column->name);
    for (size_t i = number + 1; i <= column->label_count; i++)
        buf_printf(query, "%s%zu", i == number + 1 ? " IN (" : ", ", i);
    buf_add_char(query, ')');
}

/* a > 1 OR (a = 1 AND (b > 2)): unlike (a, b) > (1, 2), every server reads this as a range of the index. */
static void set_cursor(struct buf *cursor, const struct table *table, const struct index *index, MYSQL_ROW fields,
                       const unsigned long *sizes)
{
    cursor->size = 0;
    for (size_t i = 0; i < index->columns.count; i++) {
        const struct column *column = &table->columns[index->columns.at[i]];
        bool descending = column_list_has(&index->descending, index->columns.at[i]);
        if (column->kind == COLUMN_ENUM)
            add_enums_above(cursor, column, strtoul(fields[i], NULL, 10));
        else
            add_comparison(cursor, column, descending ? " < " : " > ", (struct slice){fields[i], sizes[i]});
        if (i + 1 < index->columns.count) {
            buf_add_text(cursor, " OR (");
            add_comparison(cursor, column, " = ", (struct slice){fields[i], sizes[i]});
            buf_add_text(cursor, " AND (");
        }
    }
    for (size_t i = 1; i < index->columns.count; i++)
        buf_add_text(cursor, "))");
}

/* Only the first SELECT of a UNION may have SQL_NO_CACHE. */
static void add_select(struct buf *query, const struct sql *sql)
{
    buf_add_text(query,
                 query->size == 0 && (sql->mariadb || sql->version < 80000) ? "SELECT SQL_NO_CACHE " : "SELECT ");
}

void select_add_from(struct buf *query, const struct table *table, const struct index *index)
{
    bool is_forced = index && index->name;
    sql_format(query, " FROM %I.%I", table->database, table->name);
    if (is_forced)
        sql_format(query, " FORCE INDEX (%I)", index->name);
    buf_add_text(query, " WHERE ");
    for (size_t i = 0; is_forced && strcmp(index->name, "PRIMARY") != 0 && i < index->columns.count; i++)
        sql_format(query, "%I IS NOT NULL AND ", table->columns[index->columns.at[i]].name);
}

/* `limits` is from index_range_limits(), or NULL. */
static void add_entry_expressions(struct buf *query, const struct table *table, const struct index *index,
                                  const size_t *limits)
{
    for (size_t i = 0; i < index->columns.count; i++) {
        buf_add_text(query, i ? ", " : "");
        add_order_expression(query, &table->columns[index->columns.at[i]], limits ? limits[i] : 0);
    }
}

void select_start_query(struct buf *query, const struct sql *sql, const struct selection *selection)
{
    add_select(query, sql);
    /* The filter is the first column. In the WHERE, one that few rows meet would make a chunk take long. */
    buf_printf(query, selection->filter ? "(%s) IS NOT TRUE" : "NULL", selection->filter);
    for (size_t i = 0; i < selection->columns->count; i++) {
        buf_add_text(query, ", ");
        add_value_expression(query, &selection->table->columns[selection->columns->at[i]]);
    }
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
        } else if (fields[i] && kind == COLUMN_JSON && slice_has(value->text, '\x1f')) {
            value->text = select_repair_json(value->text, &row->scratch[index]);
        }
    }
}

MYSQL_RES *select_open_result(struct sql *sql, struct buf *query, struct error *error)
{
    MYSQL_RES *result = !sql_limit_time(sql, 0, error) || mysql_real_query(sql->mysql, query->data, query->size)
                            ? NULL
                            : mysql_use_result(sql->mysql);
    buf_free(query);
    if (!result)
        sql_fail(sql, error);
    return result;
}

bool select_close_result(struct sql *sql, MYSQL_RES *result, bool wanted, struct error *error)
{
    bool complete = wanted && (!mysql_errno(sql->mysql) || sql_fail(sql, error));
    if (!wanted) {
        /*
         * Freeing the result would read the rest of it. The close has to reset the connection too, or the server keeps
         * trying to send for minutes, and holds its lock on the table.
         */
        int fd = mysql_get_socket(sql->mysql);
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        shutdown(fd, SHUT_RDWR);
    }
    mysql_free_result(result);
    return complete;
}

bool select_fetch(struct sql *sql, struct buf *query, const struct selection *selection, const struct index *index,
                  size_t limit, struct buf *cursor, struct error *error)
{
    MYSQL_RES *result = select_open_result(sql, query, error);
    if (!result)
        return false;
    struct row row = {0};
    row_reserve(&row, selection->table->column_count);
    bool wanted = true;
    size_t count = 0, extra = 1 + selection->columns->count;
    for (MYSQL_ROW fields; wanted && (fields = mysql_fetch_row(result));) {
        const unsigned long *sizes = mysql_fetch_lengths(result);
        read_row(&row, selection, fields + 1, sizes + 1);
        wanted = selection->visit(selection->context, fields[0] && fields[0][0] == '1' ? NULL : row.values) ||
                 FAIL(error, "the read was cancelled");
        if (++count == limit)
            set_cursor(cursor, selection->table, index, fields + extra, sizes + extra);
    }
    bool complete = select_close_result(sql, result, wanted, error);
    if (complete && count < limit)
        cursor->size = 0;
    row_free(&row);
    return complete;
}

bool select_where(struct sql *sql, const struct selection *selection, struct slice condition, struct error *error)
{
    struct buf query = {0};
    select_start_query(&query, sql, selection);
    select_add_from(&query, selection->table, NULL);
    buf_add_slice(&query, condition);
    return select_fetch(sql, &query, selection, NULL, 0, NULL, error);
}

/*
 * Counts the index's first columns that a cursor from set_cursor() holds to one value: ENUMs that have reached their
 * last. The server would sort the rows if the ORDER BY named these.
 */
static size_t count_fixed_columns(struct slice cursor, const struct table *table, const struct index *index)
{
    struct buf start = {0};
    size_t count = 0;
    for (; count + 1 < index->columns.count; count++) {
        const struct column *column = &table->columns[index->columns.at[count]];
        sql_format(&start, "FALSE OR (%I", column->name);
        buf_printf(&start, " = %zu AND (", column->label_count);
        if (!slice_starts(cursor, buf_slice(&start)))
            break;
    }
    buf_free(&start);
    return count;
}

static void add_order(struct buf *query, const struct table *table, const struct index *index, size_t first,
                      bool backwards)
{
    for (size_t i = first; i < index->columns.count; i++)
        sql_format(query, "%s%I%s", i > first ? ", " : " ORDER BY ", table->columns[index->columns.at[i]].name,
                   column_list_has(&index->descending, index->columns.at[i]) != backwards ? " DESC" : "");
}

bool select_chunk(struct sql *sql, const struct selection *selection, const struct index *index, size_t limit,
                  struct buf *cursor, struct error *error)
{
    struct buf query = {0};
    bool has_ranges = index->access >= ACCESS_RANGE;
    size_t *limits = NULL;
    if (index->access == ACCESS_RANGE && !(limits = index_range_limits(sql, selection->table, &index->columns, error)))
        return false;
    select_start_query(&query, sql, selection);
    if (has_ranges) {
        buf_add_text(&query, ", ");
        add_entry_expressions(&query, selection->table, index, limits);
    } else {
        cursor->size = 0;
    }
    free(limits);
    select_add_from(&query, selection->table, index);
    buf_printf(&query, "(%s)", cursor->size ? buf_text(cursor) : "TRUE");
    if (index->access == ACCESS_ORDERED)
        add_order(&query, selection->table, index, count_fixed_columns(buf_slice(cursor), selection->table, index),
                  false);
    buf_printf(&query, " LIMIT %zu", limit);
    return select_fetch(sql, &query, selection, index, has_ranges ? limit : 0, cursor, error);
}

/*
 * Selects the first value of the index, or adds its last one to that SELECT. MIN() and MAX() would scan a descending
 * index, or a system-versioned table.
 */
static void add_end_of_index(struct buf *query, const struct table *table, const struct index *index, bool last)
{
    sql_format(query, "%s(SELECT %I", last ? ", " : "SELECT ", table->columns[index->columns.at[0]].name);
    select_add_from(query, table, index);
    buf_add_text(query, "TRUE");
    add_order(query, table, index, 0, last);
    buf_add_text(query, " LIMIT 1)");
}

bool select_seek_random(struct sql *sql, const struct table *table, const struct index *index, struct buf *cursor,
                        struct error *error)
{
    if (index->access != ACCESS_ORDERED || table->columns[index->columns.at[0]].kind != COLUMN_INTEGER)
        return true;
    struct buf query = {0};
    add_end_of_index(&query, table, index, false);
    add_end_of_index(&query, table, index, true);
    MYSQL_RES *result = sql_query(sql, buf_text(&query), error);
    buf_free(&query);
    if (!result)
        return false;
    MYSQL_ROW ends = mysql_fetch_row(result);
    cursor->size = 0;
    if (ends && ends[0] && ends[1]) {
        long double first = strtold(ends[0], NULL), last = strtold(ends[1], NULL);
        encode_sql_name(cursor, table->columns[index->columns.at[0]].name);
        buf_printf(cursor, " %s %.0Lf", column_list_has(&index->descending, index->columns.at[0]) ? "<=" : ">=",
                   first + (last - first) * random_u32() / UINT32_MAX);
    }
    mysql_free_result(result);
    return true;
}

bool select_entries(struct sql *sql, const struct table *table, const struct index *index,
                    bool (*visit)(void *context, struct slice entry, struct error *error), void *context,
                    struct error *error)
{
    struct buf query = {0}, entry = {0};
    add_select(&query, sql);
    add_entry_expressions(&query, table, index, NULL);
    select_add_from(&query, table, index);
    buf_add_text(&query, "TRUE");
    MYSQL_RES *result = select_open_result(sql, &query, error);
    if (!result)
        return false;
    bool wanted = true;
    for (MYSQL_ROW fields; wanted && (fields = mysql_fetch_row(result));) {
        const unsigned long *sizes = mysql_fetch_lengths(result);
        entry.size = 0;
        for (size_t i = 0; i < index->columns.count; i++)
            tuple_add(&entry, (struct slice){fields[i], sizes[i]});
        wanted = visit(context, buf_slice(&entry), error);
    }
    buf_free(&entry);
    return select_close_result(sql, result, wanted, error);
}

bool select_by_hash(struct sql *sql, const struct selection *selection, const struct column_list *columns,
                    uint64_t from, uint64_t to, struct error *error)
{
    struct buf condition = {0};
    buf_add_text(&condition, "CRC32(CONCAT_WS(','");
    for (size_t i = 0; i < columns->count; i++)
        sql_format(&condition, ", CAST(%I AS BINARY)", selection->table->columns[columns->at[i]].name);
    buf_printf(&condition, ")) BETWEEN %" PRIu64 " AND %" PRIu64, from, to - 1);
    bool read = select_where(sql, selection, buf_slice(&condition), error);
    buf_free(&condition);
    return read;
}

static bool select_number(struct sql *sql, const char *format, const struct table *table, uint64_t *number,
                          struct error *error)
{
    struct buf answer = {0};
    bool read = sql_limit_time(sql, 0, error) && sql_valuef(sql, &answer, error, format, table->database, table->name);
    *number = strtoull(buf_text(&answer), NULL, 10);
    buf_free(&answer);
    return read;
}

bool select_count(struct sql *sql, const struct table *table, uint64_t *count, struct error *error)
{
    return select_number(sql, "SELECT COUNT(*) FROM %I.%I", table, count, error);
}

bool select_is_empty(struct sql *sql, const struct table *table, bool *is_empty, struct error *error)
{
    uint64_t lacks_rows;
    bool read = select_number(sql, "SELECT NOT EXISTS (SELECT 1 FROM %I.%I)", table, &lacks_rows, error);
    *is_empty = lacks_rows;
    return read;
}
