#include "source/indexes.h"

#include "base/alloc.h"

enum { NAME, PLACE, COLUMN, DIRECTION, PREFIX, METHOD, NON_UNIQUE };

static MYSQL_RES *list_parts(struct sql *sql, const struct table *table, bool only_unique, struct error *error)
{
    return sql_queryf(sql, error,
                      "SELECT INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, COLLATION, SUB_PART, INDEX_TYPE, NON_UNIQUE "
                      "FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = %L AND TABLE_NAME = %L%s "
                      "/*!80000 AND IS_VISIBLE = 'YES' */ /*M!100600 AND IGNORED = 'NO' */ "
                      "ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX",
                      table->database, table->name, only_unique ? " AND NON_UNIQUE = 0" : "");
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
    MYSQL_RES *result = list_parts(sql, table, true, error);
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

/* An index, as far as its parts have been seen. */
struct candidate {
    const char *name;
    size_t leading; /* how many of its first parts are among the columns */
    bool has_others, is_unique, is_hash;
};

static bool serves_search(const struct candidate *index, size_t column_count)
{
    return index->leading > 0 && !(index->is_hash && index->has_others) &&
           (index->leading >= column_count || (index->is_unique && !index->has_others));
}

bool index_choose_for_search(struct sql *sql, const struct table *table, const struct column_list *columns,
                             struct index *found, struct error *error)
{
    *found = (struct index){0};
    MYSQL_RES *result = list_parts(sql, table, false, error);
    if (!result)
        return false;
    struct candidate index = {0};
    for (MYSQL_ROW part; (part = mysql_fetch_row(result));) {
        if (strcmp(part[PLACE], "1") == 0) {
            if (serves_search(&index, columns->count))
                break;
            index = (struct candidate){part[NAME], .is_unique = strcmp(part[NON_UNIQUE], "0") == 0,
                                       .is_hash = strcmp(part[METHOD], "HASH") == 0};
        }
        int column = part[COLUMN] ? table_find_column(table, part[COLUMN]) : -1;
        index.has_others = index.has_others || column < 0 || !column_list_has(columns, (unsigned)column) ||
                           strcmp(part[METHOD], "FULLTEXT") == 0 || strcmp(part[METHOD], "SPATIAL") == 0 ||
                           access_of_part(sql, table, &table->columns[column], part) == ACCESS_NONE;
        index.leading += !index.has_others;
    }
    if (serves_search(&index, columns->count))
        *found = (struct index){xstrdup(index.name), .access = ACCESS_EQUALITY};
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
    if (has_strings && !sql->mariadb && sql->version >= 80000 && !(result = list_parts(sql, table, false, error)))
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

void index_add_creation(struct buf *out, const struct table *table, const struct column_list *columns)
{
    enum { MAX_NAME_SIZE = 64, MAX_INDEXED_WIDTH = 191 }; /* any row format can index that much utf8mb4 */
    struct buf name = {0};
    for (size_t i = 0; i < columns->count; i++)
        buf_printf(&name, "%s_%s", i > 0 ? "" : "by", table->columns[columns->at[i]].name);
    sql_format(out, "CREATE INDEX %I ON %I.%I",
               name.size <= MAX_NAME_SIZE ? buf_text(&name) : table->columns[columns->at[0]].name, table->database,
               table->name);
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &table->columns[columns->at[i]];
        bool is_string = column->kind == COLUMN_TEXT || column->kind == COLUMN_BINARY;
        bool is_long = is_string && (column->width == 0 || column->width > MAX_INDEXED_WIDTH);
        sql_format(out, "%s%I%s", i > 0 ? ", " : " (", column->name, is_long ? "(64)" : "");
    }
    buf_add_char(out, ')');
    buf_free(&name);
}
