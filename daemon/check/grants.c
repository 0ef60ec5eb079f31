#include "check/grants.h"

#include <mysqld_error.h>

#include "base/alloc.h"
#include "source/stream.h"

static const char *const NAMES[] = {"SELECT", "SHOW VIEW", "REPLICATION SLAVE", "REPLICATION CLIENT"};

static bool is_denial(unsigned code)
{
    return code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_TABLEACCESS_DENIED_ERROR ||
           code == ER_DBACCESS_DENIED_ERROR || code == ER_COLUMNACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_ERROR;
}

/* Frees the result. */
static bool was_denied(MYSQL_RES *result, const struct error *error)
{
    bool denied = !result && is_denial(error->code);
    mysql_free_result(result);
    return denied;
}

/* Preparing is enough to be denied, and unlike running it does not wait for LOCK TABLES. */
static bool denies_select(struct sql *sql, const char *database, const char *name)
{
    struct buf query = {0};
    sql_format(&query, "SELECT * FROM %I.%I", database, name);
    MYSQL_STMT *statement = mysql_stmt_init(sql->mysql);
    if (!statement)
        abort();
    bool denied = mysql_stmt_prepare(statement, query.data, query.size) && is_denial(mysql_stmt_errno(statement));
    mysql_stmt_close(statement);
    buf_free(&query);
    return denied;
}

static bool denies_any_select(struct sql *sql, const struct config *config)
{
    for (const struct rule_config *rule = config->rules; rule < config->rules + config->rule_count; rule++)
        for (const struct watch_config *watch = rule->watches; watch < rule->watches + rule->watch_count; watch++)
            if (!table_name_is_pattern(&watch->table) && denies_select(sql, watch->table.database, watch->table.name))
                return true;
    return false;
}

static bool lists_show_view(struct sql *sql)
{
    MYSQL_RES *grants = sql_query(sql, "SHOW GRANTS", &(struct error){0});
    bool listed = !grants;
    for (MYSQL_ROW row; grants && (row = mysql_fetch_row(grants));)
        listed = listed || strstr(row[0], "SHOW VIEW") || strstr(row[0], "ALL PRIVILEGES");
    mysql_free_result(grants);
    return listed;
}

/* SHOW VIEW can be tried only on a view that the user may read. The user's own come first, as the grant may be
 * narrowed. */
static bool denies_show_view(struct sql *sql)
{
    struct error error;
    MYSQL_RES *views = sql_query(sql,
                                 "(SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.VIEWS WHERE TABLE_SCHEMA "
                                 "NOT IN ('mysql', 'sys') LIMIT 1) UNION ALL (SELECT TABLE_SCHEMA, TABLE_NAME FROM "
                                 "information_schema.VIEWS WHERE TABLE_SCHEMA IN ('mysql', 'sys') LIMIT 1)",
                                 &error);
    MYSQL_ROW view = views ? mysql_fetch_row(views) : NULL;
    bool can_try = view && !denies_select(sql, view[0], view[1]);
    MYSQL_RES *shown = can_try ? sql_queryf(sql, &error, "SHOW CREATE VIEW %I.%I", view[0], view[1]) : NULL;
    bool denied = !shown && ((can_try && is_denial(error.code)) || !lists_show_view(sql));
    mysql_free_result(shown);
    mysql_free_result(views);
    return denied;
}

/*
 * Reads the start of the oldest binlog, which displaces no replica. server_describe() gives the server's identity even
 * if it fails.
 */
static bool denies_stream(struct sql *sql)
{
    struct server server;
    struct error error;
    server_describe(sql, &server, &error);
    server.checksums = true;
    return !stream_file_created(&server, "", &(uint32_t){0}, &error) && is_denial(error.code);
}

unsigned grants_find_denied(struct sql *sql, const struct config *config, unsigned wanted)
{
    struct error error;
    unsigned denied = 0;
    if (wanted & GRANT_SELECT && denies_any_select(sql, config))
        denied |= GRANT_SELECT;
    if (wanted & GRANT_SHOW_VIEW && denies_show_view(sql))
        denied |= GRANT_SHOW_VIEW;
    if (wanted & GRANT_REPLICATION_SLAVE && denies_stream(sql))
        denied |= GRANT_REPLICATION_SLAVE;
    if (wanted & GRANT_REPLICATION_CLIENT && was_denied(server_binlog_status(sql, &error), &error))
        denied |= GRANT_REPLICATION_CLIENT;
    return denied;
}

/* The account that the server matched, whose host may be a pattern. */
static void add_account(struct sql *sql, struct buf *statement)
{
    struct buf account = {0};
    char *at = sql_value(sql, "SELECT CURRENT_USER()", &account, &(struct error){0}) && buf_text(&account)
                   ? strrchr(account.data, '@')
                   : NULL;
    if (at)
        *at = '\0';
    sql_format(statement, " TO %L@%L;", at ? account.data : sql->login.user, at ? at + 1 : "%");
    buf_free(&account);
}

struct problem *grants_blame(struct problems *problems, unsigned line, struct sql *sql, unsigned denied,
                             const char *purpose)
{
    struct buf names = {0}, statement = {0};
    for (size_t i = 0; i < COUNT(NAMES); i++)
        if (denied & 1U << i)
            buf_printf(&names, "%s%s", names.size ? ", " : "", NAMES[i]);
    buf_printf(&statement, "GRANT %s ON *.*", buf_text(&names));
    add_account(sql, &statement);
    struct problem *problem =
        problems_add(problems, ERROR_REFUSED, line, "%s denies user %s %s, needed %s; as an administrator there, run",
                     sql->login.address.text, sql->login.user, buf_text(&names), purpose);
    problem_set_sql(problem, buf_text(&statement));
    buf_free(&names);
    buf_free(&statement);
    return problem;
}

bool grants_hide_table(const struct watched *watched)
{
    return watched->trouble && is_denial(watched->trouble->code);
}

/* A rule that ran before goes on, broken, so its tables are no reason to refuse a start. */
static bool serves_new_rule(const struct inspection *inspection, const struct watched *watched)
{
    for (struct dependent each = {0}; catalog_next_dependent(inspection->catalog, watched, &each);)
        if (inspection_is_new(inspection, each.rule))
            return true;
    return false;
}

static void blame_table(const struct inspection *inspection, const struct watched *watched)
{
    const struct config *config = inspection->config;
    const struct rule *rule = watched->bindings.count ? catalog_rule_at(inspection->catalog, watched, 0) : NULL;
    struct buf statement = {0};
    buf_add_text(&statement, "GRANT SELECT ON ");
    sql_add_table(&statement, watched->database, watched->name);
    add_account(inspection->sql, &statement);
    struct problem *problem = problems_add(
        inspection->problems, ERROR_REFUSED,
        rule ? origin_line(&rule->config->origin, "table") : origin_line(&config->source.origin, "user"),
        "%s denies user %s SELECT on %s.%s%s; as an administrator there, run", inspection->server->login.address.text,
        config->source.user, watched->database, watched->name, rule ? "" : ", which a foreign key or a query leads to");
    problem_set_sql(problem, buf_text(&statement));
    buf_free(&statement);
}

/* A user who can read some tables has had the grant narrowed, and is offered one as narrow. */
void grants_check_tables(const struct inspection *inspection)
{
    const struct catalog *catalog = inspection->catalog;
    struct column_list denied = {0};
    for (unsigned i = 0; i < catalog->table_count; i++) {
        const struct watched *watched = catalog->tables[i];
        if (serves_new_rule(inspection, watched) &&
            (grants_hide_table(watched) ||
             (watched->table && denies_select(inspection->sql, watched->database, watched->name))))
            *APPEND(denied.at, denied.count) = i;
    }
    if (denied.count > 0 && denied.count == catalog->table_count)
        grants_blame(inspection->problems, origin_line(&inspection->config->source.origin, "user"), inspection->sql,
                     GRANT_SELECT, "to read the rules' tables");
    for (size_t i = 0; i < denied.count && denied.count < catalog->table_count; i++)
        blame_table(inspection, catalog->tables[denied.at[i]]);
    free(denied.at);
}
