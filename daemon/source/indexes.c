#include "source/indexes.h"

#include "base/alloc.h"

enum { NAME, PLACE, COLUMN, DIRECTION, PREFIX, METHOD };

static MYSQL_RES *list_unique_parts(struct sql *sql, const struct table *table, struct error *error)
{
    struct buf query = {0};
    buf_add_text(&query, "SELECT INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, COLLATION, SUB_PART, INDEX_TYPE "
                         "FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = ");
    sql_add_string(sql, &query, table->database);
    buf_add_text(&query, " AND TABLE_NAME = ");
    sql_add_string(sql, &query, table->name);
    buf_add_text(&query, " AND NON_UNIQUE = 0 /*!80000 AND IS_VISIBLE = 'YES' */ /*M!100600 AND IGNORED = 'NO' */ "
                         "ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX");
    MYSQL_RES *result = sql_query(sql, buf_text(&query), error);
    buf_free(&query);
    return result;
}

static bool is_descending(MYSQL_ROW part)
{
    return part[DIRECTION] && strcmp(part[DIRECTION], "D") == 0;
}

static enum index_access access_of_part(const struct sql *sql, const struct table *table, const struct column *column,
                                        MYSQL_ROW part)
{
    if (strcmp(part[METHOD], "HASH") == 0)
        return sql->mariadb && table->hidden_count > 0 ? ACCESS_NONE : ACCESS_EQUALITY;
    if (column->kind == COLUMN_SET || (column->kind == COLUMN_ENUM && is_descending(part)))
        return ACCESS_EQUALITY;
    return part[PREFIX] ? ACCESS_RANGE : ACCESS_ORDERED;
}

static void add_part(struct index *index, const struct sql *sql, const struct table *table,
                     const struct column_list *key_columns, MYSQL_ROW part)
{
    int column = part[COLUMN] ? table_find_column(table, part[COLUMN]) : -1;
    if (column >= 0 && column == table->row_end)
        return;
    if (column < 0 || (strcmp(index->name, "PRIMARY") != 0 && !column_list_has(key_columns, (unsigned)column))) {
        index->access = ACCESS_NONE;
        return;
    }
    enum index_access access = access_of_part(sql, table, &table->columns[column], part);
    index->access = access < index->access ? access : index->access;
    column_list_add(&index->columns, (unsigned)column);
    if (is_descending(part))
        column_list_add(&index->descending, (unsigned)column);
}

bool index_choose(struct sql *sql, const struct table *table, const struct column_list *key_columns, struct index *best,
                  struct error *error)
{
    *best = (struct index){0};
    MYSQL_RES *result = list_unique_parts(sql, table, error);
    if (!result)
        return false;
    struct index *all = NULL, *chosen = best;
    size_t count = 0;
    for (MYSQL_ROW part; (part = mysql_fetch_row(result));) {
        if (count == 0 || strcmp(part[PLACE], "1") == 0)
            *APPEND(all, count) = (struct index){xstrdup(part[NAME]), .access = ACCESS_ORDERED};
        add_part(&all[count - 1], sql, table, key_columns, part);
    }
    for (size_t i = 0; i < count; i++)
        if (all[i].columns.count > 0 && all[i].access > chosen->access)
            chosen = &all[i];
    *best = *chosen;
    for (size_t i = 0; i < count; i++)
        if (&all[i] != chosen)
            index_free(&all[i]);
    free(all);
    mysql_free_result(result);
    return true;
}

size_t *index_range_limits(struct sql *sql, const struct table *table, const struct column_list *columns,
                           struct error *error)
{
    bool has_strings = false;
    for (size_t i = 0; i < columns->count; i++) {
        enum column_kind kind = table->columns[columns->at[i]].kind;
        has_strings = has_strings || kind == COLUMN_TEXT || kind == COLUMN_BINARY;
    }
    MYSQL_RES *result = NULL;
    if (has_strings && !sql->mariadb && sql->version >= 80000 && !(result = list_unique_parts(sql, table, error)))
        return NULL;
    size_t *limits = xcalloc(columns->count, sizeof *limits);
    for (MYSQL_ROW part; result && (part = mysql_fetch_row(result));) {
        size_t prefix = part[COLUMN] && part[PREFIX] ? strtoul(part[PREFIX], NULL, 10) : 0;
        for (size_t i = 0; prefix && i < columns->count; i++)
            if (table_find_column(table, part[COLUMN]) == (int)columns->at[i] && (!limits[i] || prefix < limits[i]))
                limits[i] = prefix;
    }
    mysql_free_result(result);
    return limits;
}

void index_free(struct index *index)
{
    free(index->name);
    free(index->columns.at);
    free(index->descending.at);
    *index = (struct index){0};
}
