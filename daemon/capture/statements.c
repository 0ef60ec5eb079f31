#include "capture/statements.h"

#include <stdio.h>
#include <unistr.h>

#include "base/alloc.h"
#include "catalog/merges.h"

void statements_distrust_all(struct follower *follower, const char *cause)
{
    for (size_t i = 0; i < follower->catalog->table_count; i++)
        catalog_distrust(follower->catalog, follower->catalog->tables[i], cause);
    follower->tables_stale = follower->catalog->lacks_tables = true;
}

struct occasion {
    struct follower *follower;
    const struct statement *statement;
    struct error *error;
    bool failed;
};

struct written_table {
    struct table_name name;
    enum table_kind kind;
};

void statements_forget_tables(struct follower *follower)
{
    while (follower->written_count > 0) {
        struct table_name *name = &follower->written[--follower->written_count].name;
        free(name->database);
        free(name->name);
    }
    free(follower->written);
    follower->written = NULL;
}

/* Whether an ALTER changes a key column's type, which can change a row's key without changing the row. */
static bool redefines_key(const struct catalog *catalog, const struct watched *watched,
                          const struct statement *statement)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct plan *plan = catalog->bindings[watched->bindings.at[i]].plan;
        for (size_t j = 0; plan && j < plan->key_columns.count; j++)
            if (statement_redefines(statement, plan->table->columns[plan->key_columns.at[j]].name))
                return true;
    }
    return false;
}

static void on_ddl(const struct occasion *occasion, enum impact impact, const char *verb, struct slice database,
                   struct slice name)
{
    struct follower *follower = occasion->follower;
    struct catalog *catalog = follower->catalog;
    struct coordinate at = follower->decoder.position.at;
    statements_forget_tables(follower);
    if (catalog_note_candidate(catalog, database, name))
        follower->tables_stale = true;
    if (catalog_retry(catalog)) /* a refused query may have lacked just this table, whose name stoker never learnt */
        follower->tables_stale = true;
    if (strcmp(verb, "TRUNCATE") == 0 ? merges_note_truncate(catalog, database, name, at)
                                      : impact == IMPACT_TABLE && merges_note_ddl(catalog, database, name, at))
        follower->tables_stale = true;
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        char cause[sizeof watched->cause];
        if (!catalog_names_table(catalog, database, name, &(struct table_name){watched->database, watched->name}))
            continue;
        bool changes_keys = strcmp(verb, "ALTER TABLE") == 0 && redefines_key(catalog, watched, occasion->statement);
        snprintf(cause, sizeof cause, "%s%s on %s.%s", verb, changes_keys ? " of a key's column" : "",
                 watched->database, watched->name);
        if (impact == IMPACT_TABLE || watched->readers.count > 0)
            catalog_distrust(catalog, watched, cause);
        watched->stale = follower->tables_stale = true;
    }
}

static bool is_listed(const struct catalog *catalog, const struct table_name *tables, size_t count,
                      struct slice database, struct slice name)
{
    for (size_t i = 0; i < count; i++)
        if (catalog_names_table(catalog, database, name, &tables[i]))
            return true;
    return false;
}

/* No trigger or view leads out of the tables of the server, of Percona Toolkit, or of the config's heartbeats. */
static bool is_housekeeping(const struct follower *follower, struct slice database, struct slice name)
{
    static const struct table_name percona[] = {
        {"percona", "checksums"}, {"percona", "heartbeat"},           {"percona", "dsns"},
        {"percona", "deadlocks"}, {"percona_schema", "query_review"}, {"percona_schema", "query_history"},
    };
    const struct source_config *source = follower->source;
    return slice_is(database, "mysql") || is_listed(follower->catalog, percona, COUNT(percona), database, name) ||
           is_listed(follower->catalog, source->heartbeat_tables, source->heartbeat_table_count, database, name);
}

static enum table_kind kind_of(struct occasion *occasion, struct slice database, struct slice name)
{
    struct follower *follower = occasion->follower;
    for (size_t i = 0; i < follower->written_count; i++)
        if (catalog_names_table(follower->catalog, database, name, &follower->written[i].name))
            return follower->written[i].kind;
    struct written_table *table = APPEND(follower->written, follower->written_count);
    table->name = (struct table_name){xstrndup(database.data, database.size), xstrndup(name.data, name.size)};
    struct sql *sql = server_connect(follower->server, SQL_READ_TIMEOUT_S, occasion->error);
    occasion->failed =
        !sql || !schema_find_kind(sql, table->name.database, table->name.name, &table->kind, occasion->error);
    sql_close(sql);
    return table->kind;
}

/* How MySQL 5.7 tells its replicas that a restart has emptied a MEMORY table. */
static bool is_servers_delete(const struct statement *statement, struct slice database, struct slice name)
{
    struct buf text = {0};
    buf_printf(&text, "DELETE FROM `%.*s`.`%.*s`", SLICE_ARGS(database), SLICE_ARGS(name));
    struct slice own = buf_slice(&text);
    bool is_own =
        slice_starts(statement->sql, own) &&
        (statement->sql.size == own.size || slice_starts(slice_after(statement->sql, own.size), slice_of(" /*")));
    buf_free(&text);
    return is_own;
}

/*
 * Whether the write reaches no other table unseen. A server logs some writes as statements whatever the binlog_format,
 * and then logs what their triggers do as rows.
 */
static bool is_confined(struct occasion *occasion, struct slice database, struct slice name)
{
    if (is_housekeeping(occasion->follower, database, name))
        return true;
    if (is_servers_delete(occasion->statement, database, name) && kind_of(occasion, database, name) == TABLE_MEMORY)
        return true;
    return occasion->follower->server->mariadb && kind_of(occasion, database, name) == TABLE_VERSIONED_BY_ID;
}

/* A view, a trigger or a routine can carry the write to any table, and stoker's grants do not let it see which. */
static void on_write(struct occasion *occasion, const char *verb, struct slice database, struct slice name)
{
    struct follower *follower = occasion->follower;
    const struct watched *watched = catalog_find(follower->catalog, database, name);
    char cause[400];
    if (catalog_is_outbox(follower->catalog, watched)) {
        if (strcmp(verb, "INSERT") == 0)
            follower->hooks.outbox_gap(follower->hooks.context,
                                       "a call was logged as a statement, by a session whose binlog_format is not ROW");
    } else if (name.size == 0) {
        snprintf(cause, sizeof cause, "a write logged as a statement (%s), by a session whose binlog_format is not ROW",
                 verb);
        transaction_doubt_all(&follower->transaction, cause);
    } else if (!is_confined(occasion, database, name)) {
        snprintf(cause, sizeof cause,
                 "a write logged as a statement (%s on %.*s.%.*s), by a session whose binlog_format "
                 "is not ROW; if that is a heartbeat, list its table in source.heartbeat_tables",
                 verb, SLICE_ARGS(database), SLICE_ARGS(name));
        transaction_doubt_all(&follower->transaction, cause);
    } else if (watched) {
        snprintf(cause, sizeof cause, "a write logged as a statement (%s on %s.%s)", verb, watched->database,
                 watched->name);
        changes_doubt(&follower->changes, watched, cause);
    }
}

static void on_impact(void *context, enum impact impact, const char *verb, struct slice written_database,
                      struct slice written_name)
{
    struct occasion *occasion = context;
    char *database = catalog_logged_name(occasion->follower->catalog, written_database);
    char *name = catalog_logged_name(occasion->follower->catalog, written_name);
    if (impact == IMPACT_INDEXES || impact == IMPACT_TABLE)
        on_ddl(occasion, impact, verb, slice_of(database), slice_of(name));
    else if (impact == IMPACT_UNKNOWN)
        statements_distrust_all(occasion->follower, "a statement that stoker does not know");
    else
        on_write(occasion, verb, slice_of(database), slice_of(name));
    free(database);
    free(name);
}

/* For a second reading of a statement, which can add to the tables that it names, and to nothing else. */
static void on_named_table(void *context, enum impact impact, const char *verb, struct slice database,
                           struct slice name)
{
    if (impact == IMPACT_INDEXES || impact == IMPACT_TABLE)
        on_impact(context, impact, verb, database, name);
}

/*
 * A statement is in the client's character set, unless the server composed it, as it does for CREATE TABLE ... SELECT
 * and on MySQL for CREATE VIEW. Those are in UTF-8, though their events name the client's set all the same.
 */
bool statements_apply(struct follower *follower, const struct statement *statement, struct error *error)
{
    struct statement converted = *statement;
    struct occasion occasion = {follower, &converted, error, false};
    struct buf text = {0};
    if (!slice_is_ascii(statement->sql)) {
        const struct charset *charset =
            charsets_of_collation(&follower->catalog->charsets, follower->server, statement->collation, error);
        if (!charset)
            return false;
        charset_add_statement(charset, statement->sql, &text);
        converted.sql = buf_slice(&text);
    }
    statement_classify(&converted, on_impact, &occasion);
    if (!slice_equal(converted.sql, statement->sql) &&
        !u8_check((const uint8_t *)statement->sql.data, statement->sql.size))
        statement_classify(statement, on_named_table, &occasion);
    buf_free(&text);
    return !occasion.failed;
}
