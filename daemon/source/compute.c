/*
 * The statement is a block with a variable for each column. A variable has its column's name and type, so the
 * expression needs no rewriting, and its result is rounded, cut or converted just as the column's was:
 *
 *   BEGIN NOT ATOMIC
 *     DECLARE `a` TYPE OF `shop`.`t`.`a` DEFAULT 10;
 *     DECLARE `v` TYPE OF `shop`.`t`.`v` DEFAULT `a` + 1;
 *     SELECT `v` + 0;
 *   END
 */
#include "source/compute.h"

#include <stdlib.h>

#include "source/literal.h"

static bool declare(struct buf *block, const struct table *table, const struct column *column,
                    const struct value *value)
{
    sql_format(block, "DECLARE %I TYPE OF %I.%I.%I DEFAULT ", column->name, table->database, table->name, column->name);
    if (column->expression)
        buf_add_text(block, column->expression);
    else if (value->state == VALUE_NULL)
        buf_add_text(block, "NULL");
    else if (value->state == VALUE_UNKNOWN || !literal_add(block, column, value->text))
        return false;
    buf_add_text(block, "; ");
    return true;
}

static bool write_block(struct buf *block, const struct table *table, const struct column_list *columns,
                        const struct value *row)
{
    struct column_list needed = {0}; /* each after those that it is made from */
    for (size_t i = 0; i < columns->count; i++) {
        column_list_merge(&needed, &table->columns[columns->at[i]].inputs);
        column_list_add(&needed, columns->at[i]);
    }
    bool written = true;
    buf_add_text(block, "BEGIN NOT ATOMIC ");
    for (size_t i = 0; written && i < needed.count; i++)
        written = declare(block, table, &table->columns[needed.at[i]], &row[needed.at[i]]);
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &table->columns[columns->at[i]];
        /* Arithmetic gives a plain number, without the padding of ZEROFILL, and not as a BIT's bytes. */
        sql_format(block, "%s%I%s", i ? ", " : "SELECT ", column->name, column_is_number(column) ? " + 0" : "");
    }
    buf_add_text(block, "; END");
    free(needed.at);
    return written;
}

static void take_values(MYSQL_RES *result, const struct table *table, const struct column_list *columns,
                        struct row *row)
{
    MYSQL_ROW fields = mysql_fetch_row(result);
    for (size_t i = 0; fields && i < columns->count; i++) {
        unsigned column = columns->at[i];
        if (!table->columns[column].generated)
            continue;
        buf_reset(&row->scratch[column]);
        buf_add(&row->scratch[column], fields[i], mysql_fetch_lengths(result)[i]);
        row->values[column] = (struct value){buf_slice(&row->scratch[column]), fields[i] ? VALUE_KNOWN : VALUE_NULL};
    }
}

bool compute_columns(struct sql *sql, const struct table *table, const struct column_list *columns, struct row *row,
                     struct error *error)
{
    struct buf block = {0};
    bool written = write_block(&block, table, columns, row->values);
    MYSQL_RES *result = written ? sql_query(sql, buf_text(&block), error) : NULL;
    buf_free(&block);
    if (!written)
        return MISCONFIGURED(error, "a row of %s.%s lacks what its key is computed from", table->database, table->name);
    if (!result)
        return false;
    take_values(result, table, columns, row);
    mysql_free_result(result);
    return mysql_next_result(sql->mysql) == 0 || sql_fail(sql, error); /* the block's own status follows the row */
}
