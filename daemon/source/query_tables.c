#include "source/query_tables.h"

#include <mysqld_error.h>

#include "base/alloc.h"
#include "source/prepared.h"
#include "sql/lexer.h"

/* A name in a query, with its database if it were a table or a function. */
struct candidate {
    struct buf database, name;
    struct slice written; /* the name alone */
};

static bool check_call(struct sql *sql, struct candidate *call, struct error *error)
{
    MYSQL_RES *result = sql_queryf(sql, error,
                                   "SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' AND "
                                   "ROUTINE_SCHEMA = %L AND ROUTINE_NAME = %L",
                                   buf_text(&call->database), buf_text(&call->name));
    bool is_builtin = result && mysql_num_rows(result) == 0;
    if (result && !is_builtin)
        error_set(error, ERROR_CONFIG,
                  "it calls the stored function %s.%s, and stoker cannot tell which tables that reads: write out its "
                  "SQL instead",
                  buf_text(&call->database), buf_text(&call->name));
    mysql_free_result(result);
    return is_builtin;
}

static bool is_listed(const struct query_tables *tables, const struct candidate *table)
{
    for (const struct query_table *read = tables->at; read < tables->at + tables->count; read++)
        if (slice_is(buf_slice(&table->database), read->table.database) &&
            slice_is(buf_slice(&table->name), read->table.name))
            return true;
    return false;
}

/* The view's SELECT is first tried unchanged: if the server refuses that, the probes of its names prove nothing. */
static bool add_definition(struct query_tables *tables, struct sql *sql, struct candidate *view, const char *definition,
                           struct error *error)
{
    struct table *result = prepared_describe(sql, buf_text(&view->database), definition, "", error);
    table_release(result);
    if (!result)
        return WRAP(error, "stoker cannot tell what the view %s.%s reads", buf_text(&view->database),
                    buf_text(&view->name));
    return query_tables_find(tables, sql, buf_text(&view->database), definition, error);
}

/* The SELECT of `CREATE ... VIEW name AS SELECT ... [WITH CASCADED CHECK OPTION]`, in which names are quoted. */
static char *select_of_view(const char *statement)
{
    struct lexer lexer = lexer_start(slice_of(statement), true);
    while (lexer.token.kind != TOKEN_END && !lexer_accept(&lexer, "AS"))
        lexer_advance(&lexer);
    const char *start = lexer.token.text.data;
    for (; lexer.token.kind != TOKEN_END; lexer_advance(&lexer)) {
        struct lexer next = lexer;
        if (lexer_accept(&next, "WITH") && lexer_accept(&next, "CASCADED LOCAL") && lexer_at(&next, "CHECK"))
            break;
    }
    return xstrndup(start, (size_t)(lexer.token.text.data - start));
}

/*
 * information_schema.VIEWS will not do: MySQL 8 shows a ROLLUP there with internal functions, which it does not accept.
 * SHOW CREATE VIEW leaves out the name of the session's database, so the session moves to one that has no such tables.
 */
char *query_tables_read_view(struct sql *sql, const char *database, const char *name, struct error *error)
{
    if (slice_is_nocase(slice_of(database), "information_schema")) {
        error_set(error, ERROR_CONFIG, "%s.%s shows the server's own state", database, name);
        return NULL;
    }
    MYSQL_RES *result = sql_use_database(sql, "information_schema", error)
                            ? sql_queryf(sql, error, "SHOW CREATE VIEW %I.%I", database, name)
                            : NULL;
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    char *query = row && row[1] ? select_of_view(row[1]) : NULL;
    if (!query && (result || sql_error_is_refusal(error))) {
        error_set(error, ERROR_CONFIG,
                  "stoker cannot see what the view %s.%s reads: run GRANT SHOW VIEW ON *.* TO '%s'", database, name,
                  sql->login.user);
        error->code = ER_VIEW_NO_EXPLAIN; /* the server's own code for a lack of SHOW VIEW */
    }
    mysql_free_result(result);
    return query;
}

static bool add_view(struct query_tables *tables, struct sql *sql, struct candidate *view, struct error *error)
{
    char *query = query_tables_read_view(sql, buf_text(&view->database), buf_text(&view->name), error);
    bool added = query && add_definition(tables, sql, view, query, error);
    free(query);
    return added;
}

/* A name that is no table's is that of a common table expression. */
static bool add_table(struct query_tables *tables, struct sql *sql, struct candidate *table, struct error *error)
{
    MYSQL_RES *result = sql_queryf(
        sql, error, "SELECT TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = %L AND TABLE_NAME = %L",
        buf_text(&table->database), buf_text(&table->name));
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    bool is_view = row && strcmp(row[0], "VIEW") == 0;
    if (row)
        *APPEND(tables->at, tables->count) =
            (struct query_table){table_name_new(buf_slice(&table->database), buf_slice(&table->name)), is_view};
    mysql_free_result(result);
    return result && (!is_view || add_view(tables, sql, table, error));
}

static bool probe(struct query_tables *tables, struct sql *sql, const char *database, const char *query,
                  struct candidate *candidate, struct error *error)
{
    struct buf altered = {0};
    buf_printf(&altered, "%.*s`stoker_has_no_such_table`%s", (int)(candidate->written.data - query), query,
               candidate->written.data + candidate->written.size);
    struct table *result = prepared_describe(sql, database, buf_text(&altered), "", error);
    bool names_table = !result && (error->code == ER_NO_SUCH_TABLE || error->code == ER_UNKNOWN_TABLE ||
                                   error->code == ER_TABLEACCESS_DENIED_ERROR);
    bool answered = result || sql_error_is_refusal(error);
    buf_free(&altered);
    table_release(result);
    return names_table ? add_table(tables, sql, candidate, error) : answered;
}

/* Steps over one token, or over names joined by dots, of which the last two count. */
static bool next_candidate(struct lexer *lexer, const char *database, struct candidate *candidate)
{
    candidate->name.size = 0;
    buf_add_text(&candidate->name, database);
    do {
        candidate->database.size = 0;
        buf_add_slice(&candidate->database, buf_slice(&candidate->name));
        candidate->written = lexer->token.text;
        if (!lexer_name(lexer, &candidate->name)) {
            lexer_advance(lexer);
            return false;
        }
    } while (lexer_accept(lexer, "."));
    return true;
}

bool query_tables_find(struct query_tables *tables, struct sql *sql, const char *database, const char *query,
                       struct error *error)
{
    struct candidate candidate = {0};
    bool going = true;
    buf_printf(&tables->sql, "%s\n", query);
    for (struct lexer lexer = lexer_start(slice_of(query), true); going && lexer.token.kind != TOKEN_END;) {
        if (lexer_accept(&lexer, "SELECT FROM JOIN STRAIGHT_JOIN TABLE") ||
            !next_candidate(&lexer, database, &candidate))
            continue;
        if (lexer_at(&lexer, "("))
            going = check_call(sql, &candidate, error);
        else if (!is_listed(tables, &candidate))
            going = probe(tables, sql, database, query, &candidate, error);
    }
    buf_free(&candidate.database);
    buf_free(&candidate.name);
    return going;
}

void query_tables_free(struct query_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        table_name_free(&tables->at[i].table);
    free(tables->at);
    buf_free(&tables->sql);
}
