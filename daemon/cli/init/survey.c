#include "cli/init/survey.h"

#include "base/alloc.h"
#include "base/nearest.h"
#include "source/schema.h"

enum { MAX_TABLES = 500 };
enum { DATABASE, NAME, TYPE };

static const char LISTING[] = "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES "
                              "WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema', "
                              "'mysql_innodb_cluster_metadata') AND TABLE_TYPE <> 'SEQUENCE' AND (TABLE_SCHEMA, "
                              "TABLE_NAME) <> ('stoker', 'outbox')";

static bool names_database(const char *wanted, MYSQL_ROW row)
{
    return strcmp(wanted, row[DATABASE]) == 0;
}

static bool is_in_databases(const struct choice *choice, MYSQL_ROW row)
{
    for (size_t i = 0; i < choice->databases.count; i++)
        if (names_database(choice->databases.at[i], row))
            return true;
    return choice->databases.count == 0;
}

static bool names_table(const struct choice *choice, const char *wanted, MYSQL_ROW row)
{
    size_t size = strlen(row[DATABASE]);
    return (strcmp(wanted, row[NAME]) == 0 && is_in_databases(choice, row)) ||
           (strncmp(wanted, row[DATABASE], size) == 0 && wanted[size] == '.' &&
            strcmp(wanted + size + 1, row[NAME]) == 0);
}

static bool is_chosen(const struct choice *choice, MYSQL_ROW row)
{
    for (size_t i = 0; i < choice->tables.count; i++)
        if (names_table(choice, choice->tables.at[i], row))
            return true;
    return choice->tables.count == 0 && is_in_databases(choice, row);
}

static bool check_name(const struct choice *choice, MYSQL_RES *listing, int kind, const char *wanted,
                       struct error *error)
{
    const char *dot = kind == NAME ? strchr(wanted, '.') : NULL;
    struct nearest nearest = {.wanted = dot ? dot + 1 : wanted};
    mysql_data_seek(listing, 0);
    for (MYSQL_ROW row; (row = mysql_fetch_row(listing));) {
        if (kind == NAME ? names_table(choice, wanted, row) : names_database(wanted, row))
            return true;
        nearest_offer(&nearest, row[kind]);
    }
    const char *what = kind == NAME ? "table" : "table in a database";
    if (nearest.best && strcmp(nearest.best, nearest.wanted) != 0)
        return MISCONFIGURED(error, "there is no %s named \"%s\": did you mean \"%s\"?", what, wanted, nearest.best);
    return MISCONFIGURED(error, "this user sees no %s named \"%s\": check the name, and that the user has SELECT on it",
                         what, wanted);
}

static int compare_names(const void *a, const void *b)
{
    const struct table_name *first = &((const struct proposal *)a)->name, *second = &((const struct proposal *)b)->name;
    int order = strcmp(first->database, second->database);
    return order ? order : strcmp(first->name, second->name);
}

static bool choose(struct proposals *proposals, const struct choice *choice, MYSQL_RES *listing, struct error *error)
{
    for (MYSQL_ROW row; (row = mysql_fetch_row(listing));)
        if (is_chosen(choice, row))
            *APPEND(proposals->at, proposals->count) = (struct proposal){{xstrdup(row[DATABASE]), xstrdup(row[NAME])},
                                                                         .is_view = strstr(row[TYPE], "VIEW") != NULL};
    for (size_t i = 0; i < choice->databases.count; i++)
        if (!check_name(choice, listing, DATABASE, choice->databases.at[i], error))
            return false;
    for (size_t i = 0; i < choice->tables.count; i++)
        if (!check_name(choice, listing, NAME, choice->tables.at[i], error))
            return false;
    if (proposals->count == 0)
        return REFUSE(error, "this user sees no tables: create some, or run GRANT SELECT, SHOW VIEW ON *.* for it");
    qsort(proposals->at, proposals->count, sizeof *proposals->at, compare_names);
    return true;
}

bool survey_list(struct proposals *proposals, const struct choice *choice, struct sql *sql, struct error *error)
{
    MYSQL_RES *listing = sql_query(sql, LISTING, error);
    bool listed = listing && choose(proposals, choice, listing, error);
    mysql_free_result(listing);
    return listed;
}

/* Not in the listing, where it would make the server open every table. */
static bool read_size(struct proposal *proposal, struct sql *sql, struct error *error)
{
    struct buf size = {0};
    bool read =
        sql_valuef(sql, &size, error,
                   "SELECT DATA_LENGTH FROM information_schema.TABLES WHERE TABLE_SCHEMA = %L AND TABLE_NAME = %L",
                   proposal->name.database, proposal->name.name);
    proposal->stored_bytes = strtoull(buf_text(&size), NULL, 10);
    buf_free(&size);
    return read;
}

/* One table that cannot be read stops no other. */
static bool load(struct proposal *proposal, struct sql *sql, struct charsets *charsets, struct error *error)
{
    const char *why_not = NULL;
    enum no_table no_table = NO_TABLE_NONE;
    if (proposal->is_view)
        why_not = "is a view; a query rule can cache one";
    else if (!schema_load(sql, charsets, proposal->name.database, proposal->name.name, &proposal->table, &no_table,
                          error))
        why_not = !sql_error_is_from_server(error) ? NULL
                  : error->kind == ERROR_REFUSED   ? "has columns on which this user lacks SELECT"
                                                   : "has a definition that the server fails to give";
    else if (no_table)
        why_not = no_table_text(no_table);
    if (why_not)
        buf_printf(&proposal->why_not, "it %s", why_not);
    return why_not || (proposal->table && read_size(proposal, sql, error));
}

bool survey_run(struct proposals *proposals, const struct choice *choice, struct sql *sql, struct charsets *charsets,
                struct error *error)
{
    bool going =
        survey_list(proposals, choice, sql, error) &&
        (proposals->count <= MAX_TABLES ||
         MISCONFIGURED(error, "there are %zu tables, and init takes %d: choose some with --database or --table",
                       proposals->count, MAX_TABLES));
    for (size_t i = 0; going && i < proposals->count; i++)
        going = load(&proposals->at[i], sql, charsets, error);
    return going;
}
