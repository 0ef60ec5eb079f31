#include "source/schema.h"

#include <mysqld_error.h>

#include "base/alloc.h"
#include "source/foreign_keys.h"
#include "sql/generated.h"
#include "sql/lexer.h"

/* Shorter waits for a lock than lock_wait_timeout can give. MySQL's applies only to a SELECT. */
#define MARIADB_BRIEFLY "SET STATEMENT max_statement_time = 0.25 FOR "
#define MYSQL_BRIEFLY "/*+ MAX_EXECUTION_TIME(250) */"

struct loader {
    struct sql *sql;
    struct charsets *charsets;
    struct table *table;
    bool versioned, hashes_are_hidden;
    enum no_table why_not;
    struct error *error;
};

const char *no_table_text(enum no_table why_not)
{
    static const char *const texts[] = {
        [NO_TABLE_NONE] = "exists",
        [NO_TABLE_ABSENT] = "does not exist",
        [NO_TABLE_BAD_NAME] = "is not a valid name",
        [NO_TABLE_VIEW] = "is a view, and the binlog names only the tables under it",
        [NO_TABLE_REMOTE] = "keeps its rows in other tables, whose changes the binlog does not show under its name",
        [NO_TABLE_VERSIONED_BY_ID] =
            "is system-versioned by transaction id, so MariaDB logs its changes as statements, and some not at all",
        [NO_TABLE_UNREADABLE] = "cannot be read",
        [NO_TABLE_LOCKED] = "is locked, so its definition cannot be read",
    };
    return texts[why_not];
}

/* If MariaDB cannot lock a table in time, information_schema leaves it out with only a warning. */
static bool check_warnings(struct loader *loader)
{
    if (mysql_warning_count(loader->sql->mysql) == 0)
        return true;
    MYSQL_RES *warnings = sql_query(loader->sql, "SHOW WARNINGS", loader->error);
    bool complete = warnings != NULL;
    for (MYSQL_ROW row; complete && (row = mysql_fetch_row(warnings));)
        complete = strtoul(row[1], NULL, 10) != ER_LOCK_WAIT_TIMEOUT ||
                   sql_fail_with(loader->sql, ER_LOCK_WAIT_TIMEOUT, row[2], loader->error);
    mysql_free_result(warnings);
    return complete;
}

static MYSQL_RES *ask(struct loader *loader, const char *select, const char *order)
{
    MYSQL_RES *result = sql_queryf(loader->sql, loader->error, "%s WHERE TABLE_SCHEMA = %L AND TABLE_NAME = %L%s",
                                   select, loader->table->database, loader->table->name, order);
    if (!result || check_warnings(loader))
        return result;
    mysql_free_result(result);
    return NULL;
}

/* `row` starts with TABLE_TYPE and ENGINE. The `names` are separated by spaces. */
static bool has_engine(MYSQL_ROW row, const char *names)
{
    return row[1] && word_is_one_of(slice_of(row[1]), names);
}

static bool read_kind(struct loader *loader)
{
    MYSQL_RES *result = ask(loader, "SELECT TABLE_TYPE, ENGINE, TABLE_ROWS FROM information_schema.TABLES", "");
    if (!result)
        return false;
    MYSQL_ROW row = mysql_fetch_row(result);
    if (!row) {
        loader->why_not = NO_TABLE_ABSENT;
    } else if (strstr(row[0], "VIEW")) {
        loader->why_not = NO_TABLE_VIEW;
    } else if (has_engine(row, "MRG_MyISAM FEDERATED CONNECT SPIDER")) {
        loader->why_not = NO_TABLE_REMOTE;
    } else {
        loader->versioned = strcmp(row[0], "SYSTEM VERSIONED") == 0;
        loader->table->in_memory = has_engine(row, "MEMORY");
        loader->hashes_are_hidden = loader->sql->mariadb && !loader->table->in_memory;
        loader->table->transactional = has_engine(row, "InnoDB RocksDB TokuDB BLACKHOLE");
        loader->table->mergeable = has_engine(row, "MyISAM");
        loader->table->estimated_rows = row[2] ? strtoull(row[2], NULL, 10) : 0;
    }
    mysql_free_result(result);
    return true;
}

enum { NAME, TYPE, CHARSET, COLLATION, EXTRA, EXPRESSION, NULLABLE };

static bool add_column(struct loader *loader, MYSQL_ROW row)
{
    struct table *table = loader->table;
    const struct charset *charset = NULL;
    if (row[CHARSET] && strcmp(row[CHARSET], "binary") != 0 &&
        !(charset = charsets_get(loader->charsets, loader->sql, row[CHARSET], loader->error)))
        return false;
    struct column *column = table_add_column(table, row[NAME], row[TYPE], charset);
    const char *extra = row[EXTRA] ? row[EXTRA] : "", *expression = row[EXPRESSION] ? row[EXPRESSION] : "";
    if (column->kind == COLUMN_TEXT && !charset)
        column->kind = COLUMN_BINARY;
    column->collation = charset && row[COLLATION] ? xstrdup(row[COLLATION]) : NULL;
    column->is_nullable = row[NULLABLE] && strcmp(row[NULLABLE], "YES") == 0;
    column->is_invisible = strstr(extra, "INVISIBLE");
    column->is_auto_increment = strstr(extra, "auto_inc");
    column->generated = *expression;
    column->expression = column->generated && loader->sql->mariadb ? xstrdup(expression) : NULL;
    column->implicit = strcmp(row[NAME], "my_row_id") == 0 && column->is_invisible && column->is_auto_increment;
    column->bare_reals = !loader->sql->mariadb && loader->sql->version < 50722;
    if (loader->versioned && strcmp(expression, "ROW END") == 0)
        table->row_end = (int)table->column_count - 1;
    return true;
}

static void add_implicit_period(struct table *table)
{
    static const char *const names[] = {"row_start", "row_end"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct column *column = table_add_column(table, names[i], "timestamp(6)", NULL);
        column->implicit = column->generated = true;
    }
    table->row_end = (int)table->column_count - 1;
}

/* An expression may name a column that comes later, so this takes a second pass over the rows. */
static void note_zoned_columns(struct table *table, MYSQL_RES *columns)
{
    MYSQL_ROW row;
    mysql_data_seek(columns, 0);
    for (struct column *column = table->columns; (row = mysql_fetch_row(columns)); column++)
        column->is_zoned = column->generated && row[EXTRA] && strstr(row[EXTRA], "VIRTUAL") &&
                           generated_is_zoned(table, column, row[EXPRESSION]);
}

static bool read_columns(struct loader *loader)
{
    MYSQL_RES *result = ask(loader,
                            "SELECT COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME, EXTRA, "
                            "GENERATION_EXPRESSION, IS_NULLABLE FROM information_schema.COLUMNS",
                            " ORDER BY ORDINAL_POSITION");
    bool read = result != NULL;
    for (MYSQL_ROW row; read && (row = mysql_fetch_row(result));)
        read = add_column(loader, row);
    if (read)
        note_zoned_columns(loader->table, result);
    mysql_free_result(result);
    generated_find_inputs(loader->table);
    if (read && loader->table->column_count == 0)
        loader->why_not = NO_TABLE_ABSENT;
    else if (loader->versioned && loader->table->row_end < 0)
        add_implicit_period(loader->table);
    else if (loader->versioned && loader->table->columns[loader->table->row_end].kind == COLUMN_INTEGER)
        loader->why_not = NO_TABLE_VERSIONED_BY_ID;
    return read;
}

static void keep_unique(struct table *table, struct column_list *columns, bool usable)
{
    if (usable && columns->count > 0)
        *APPEND(table->uniques, table->unique_count) = *columns;
    else
        free(columns->at);
    *columns = (struct column_list){0};
}

enum { INDEX, PLACE, COLUMN, NON_UNIQUE, METHOD };

/* An index on an expression, and MariaDB's unique index on a long column, each have a hidden column. */
static bool read_indexes(struct loader *loader)
{
    struct table *table = loader->table;
    MYSQL_RES *result = ask(loader,
                            "SELECT INDEX_NAME, SEQ_IN_INDEX, COLUMN_NAME, NON_UNIQUE, INDEX_TYPE "
                            "FROM information_schema.STATISTICS",
                            " ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX");
    struct column_list columns = {0};
    bool usable = false;
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        if (strcmp(row[PLACE], "1") == 0) {
            keep_unique(table, &columns, usable);
            usable = strcmp(row[NON_UNIQUE], "0") == 0;
            table->has_primary_key = table->has_primary_key || strcmp(row[INDEX], "PRIMARY") == 0;
            table->hidden_count += usable && loader->hashes_are_hidden && strcmp(row[METHOD], "HASH") == 0;
        }
        int column = row[COLUMN] ? table_find_column(table, row[COLUMN]) : -1;
        table->hidden_count += !row[COLUMN];
        usable = usable && column >= 0;
        if (usable && column != table->row_end)
            column_list_add(&columns, (unsigned)column);
    }
    keep_unique(table, &columns, usable);
    mysql_free_result(result);
    return result != NULL;
}

/* This takes a metadata lock, which a DDL statement holds from before it is logged until it is visible. */
static MYSQL_RES *show_create(struct loader *loader)
{
    static const char SHOW[] = "%sSHOW CREATE TABLE %I.%I";
    struct sql *sql = loader->sql;
    const char *limit = sql->mariadb && sql->waits_briefly ? MARIADB_BRIEFLY : "";
    const char *database = loader->table->database, *name = loader->table->name;
    MYSQL_RES *result = sql_queryf(sql, loader->error, SHOW, limit, database, name);
    /* MySQL 5.7 needs a default database to show a view of a view that has a derived table. */
    if (!result && loader->error->code == ER_NO_DB_ERROR && sql_use_database(sql, database, loader->error))
        result = sql_queryf(sql, loader->error, SHOW, limit, database, name);
    if (!result && (loader->error->code == ER_NO_SUCH_TABLE || loader->error->code == ER_BAD_DB_ERROR))
        loader->why_not = NO_TABLE_ABSENT;
    if (!result && (loader->error->code == ER_WRONG_TABLE_NAME || loader->error->code == ER_WRONG_DB_NAME))
        loader->why_not = NO_TABLE_BAD_NAME;
    return result;
}

static size_t count_columns(const char *create_statement)
{
    size_t count = 0;
    while (create_statement && (create_statement = strstr(create_statement + 1, "\n  `")))
        count++;
    return count;
}

/*
 * information_schema leaves out, without a word, the columns that the user may not read. A SELECT gets the server to
 * say so, but would wait for LOCK TABLES, so it is sent only if some are missing.
 */
static bool check_grant(struct loader *loader, const char *create_statement)
{
    if (loader->table->column_count >= count_columns(create_statement))
        return true;
    MYSQL_RES *result = sql_queryf(loader->sql, loader->error, "SELECT * FROM %I.%I LIMIT 0", loader->table->database,
                                   loader->table->name);
    mysql_free_result(result);
    return result != NULL;
}

static bool load(struct loader *loader)
{
    MYSQL_RES *create = show_create(loader);
    if (!create)
        return loader->why_not != NO_TABLE_NONE;
    MYSQL_ROW row = mysql_fetch_row(create);
    bool read =
        read_kind(loader) &&
        (loader->why_not || (read_columns(loader) && check_grant(loader, row ? row[1] : NULL) && read_indexes(loader)));
    if (read && row && row[1])
        foreign_keys_parse(loader->table, (struct slice){row[1], mysql_fetch_lengths(create)[1]});
    mysql_free_result(create);
    return read;
}

bool schema_load(struct sql *sql, struct charsets *charsets, const char *database, const char *name,
                 struct table **table, enum no_table *why_not, struct error *error)
{
    struct loader loader = {.sql = sql, .charsets = charsets, .table = table_new(database, name), .error = error};
    bool read = load(&loader);
    *why_not = loader.why_not;
    *table = read && !loader.why_not ? table_retain(loader.table) : NULL;
    table_release(loader.table);
    return read || WRAP(error, "reading the definition of %s.%s", database, name);
}

bool schema_find_kind(struct sql *sql, const char *database, const char *name, enum table_kind *kind,
                      struct error *error)
{
    struct loader loader = {.sql = sql, .table = table_new(database, name), .error = error};
    MYSQL_RES *create = show_create(&loader);
    MYSQL_RES *result = create || !sql_error_is_timeout(error)
                            ? ask(&loader, "SELECT TABLE_TYPE, ENGINE FROM information_schema.TABLES", "")
                            : NULL;
    bool is_locked = !result && sql->waits_briefly && sql_error_is_timeout(error);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    MYSQL_RES *ids = row && strcmp(row[0], "SYSTEM VERSIONED") == 0
                         ? ask(&loader, "SELECT 1 FROM information_schema.COLUMNS",
                               " AND GENERATION_EXPRESSION = 'ROW END' AND DATA_TYPE = 'bigint'")
                         : NULL;
    if (is_locked)
        *kind = TABLE_LOCKED;
    else if (!row || strstr(row[0], "VIEW") || strcmp(row[0], "SEQUENCE") == 0)
        *kind = TABLE_NONE;
    else if (ids && mysql_num_rows(ids) > 0)
        *kind = TABLE_VERSIONED_BY_ID;
    else if (has_engine(row, "MEMORY"))
        *kind = TABLE_MEMORY;
    else
        *kind = !row[1] || has_engine(row, "MRG_MyISAM") ? TABLE_MERGE : TABLE_ORDINARY;
    mysql_free_result(create);
    mysql_free_result(ids);
    mysql_free_result(result);
    table_release(loader.table);
    return result || is_locked || sql_error_is_refusal(error);
}

bool schema_is_locked(struct sql *sql, const char *database, const char *name)
{
    struct error error;
    MYSQL_RES *result = sql_queryf(sql, &error, "%s 1 FROM %I.%I LIMIT 0",
                                   sql->mariadb ? MARIADB_BRIEFLY "SELECT" : "SELECT " MYSQL_BRIEFLY, database, name);
    mysql_free_result(result);
    return !result && sql_error_is_timeout(&error);
}

bool schema_list_tables(struct sql *sql, void (*visit)(void *context, const char *database, const char *name),
                        void *context, struct error *error)
{
    MYSQL_RES *result = sql_query(sql,
                                  "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES "
                                  "WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 1, 2",
                                  error);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));)
        visit(context, row[0], row[1]);
    mysql_free_result(result);
    return result != NULL;
}
