/* What a logged statement means for the watched tables and the open transaction. */
#include "capture/state.h"

#include <stdio.h>
#include <unistr.h>

#include "base/alloc.h"
#include "catalog/alteration.h"
#include "catalog/merges.h"

/* The statement whose impacts are being applied. */
struct applier {
    struct capture *capture;
    const struct statement *statement;
};

struct written_table {
    struct table_name name;
    enum table_kind kind;
    bool is_known;
};

void statements_forget_tables(struct capture *capture)
{
    while (capture->written_count > 0)
        table_name_free(&capture->written[--capture->written_count].name);
    free(capture->written);
    capture->written = NULL;
}

/* Whether an ALTER changes a key column's type, which can change a row's key without changing the row. */
static bool redefines_key(const struct catalog *catalog, const struct watched *watched,
                          const struct statement *statement)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct plan *plan = watched_binding(catalog, watched, i)->plan;
        for (size_t j = 0; plan && j < plan->key_columns.count; j++)
            if (statement_redefines(statement, plan->table->columns[plan->key_columns.at[j]].name))
                return true;
    }
    return false;
}

static void on_table_ddl(const struct applier *applier, enum impact impact, enum verb verb, struct watched *watched)
{
    struct capture *capture = applier->capture;
    bool changes_keys = verb == VERB_ALTER && redefines_key(&capture->catalog, watched, applier->statement);
    enum resync_reason reason = verb == VERB_TRUNCATE                             ? RESYNC_TRUNCATE
                                : verb == VERB_DROP || verb == VERB_DROP_DATABASE ? RESYNC_DROP
                                : verb == VERB_ALTER && !changes_keys             ? RESYNC_ALTER
                                                                                  : RESYNC_DDL;
    struct resync_cause cause =
        resync_cause_printf(reason, "%s%s on %s.%s", verb_text(verb), changes_keys ? " of a key's column" : "",
                            watched->database, watched->name);
    bool resyncs = watched->readers.count > 0;
    if (resyncs)
        catalog_invalidate(&capture->catalog, watched, &cause);
    else if (impact == IMPACT_TABLE)
        resyncs = alteration_note_statement(&capture->catalog, watched, applier->statement, verb,
                                            capture->decoder.position.at, &cause);
    watched->last_ddl = (struct streamed_ddl){capture->item.timestamp,
                                              (int64_t)capture->item.timestamp + applier->statement->seconds, resyncs};
    catalog_make_stale(&capture->catalog, watched);
    capture_want_refresh(capture);
}

/* An empty `name` stands for every table of the database. */
static void on_ddl(const struct applier *applier, enum impact impact, enum verb verb, struct slice database,
                   struct slice name)
{
    struct capture *capture = applier->capture;
    struct catalog *catalog = &capture->catalog;
    struct binlog_offset at = capture->decoder.position.at;
    statements_forget_tables(capture);
    if (catalog_note_candidate(catalog, database, name))
        capture_want_refresh(capture);
    if (catalog_retry(catalog)) /* a refused query may have lacked just this table, whose name stoker never learnt */
        capture_want_refresh(capture);
    if (verb == VERB_TRUNCATE ? merges_note_truncate(catalog, database, name, at)
                              : impact == IMPACT_TABLE && merges_note_ddl(catalog, database, name, at))
        capture_want_refresh(capture);
    struct watched *named = catalog_find(catalog, database, name);
    if (named)
        on_table_ddl(applier, impact, verb, named);
    for (size_t i = 0; name.size == 0 && i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        if (catalog_names_table(catalog, database, name, &(struct table_name){watched->database, watched->name}))
            on_table_ddl(applier, impact, verb, watched);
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
static bool is_housekeeping(const struct capture *capture, struct slice database, struct slice name)
{
    static const struct table_name percona[] = {
        {"percona", "checksums"}, {"percona", "heartbeat"},           {"percona", "dsns"},
        {"percona", "deadlocks"}, {"percona_schema", "query_review"}, {"percona_schema", "query_history"},
    };
    const struct source_config *source = capture->options.source;
    return slice_is(database, "mysql") || is_listed(&capture->catalog, percona, COUNT(percona), database, name) ||
           is_listed(&capture->catalog, source->heartbeat_tables, source->heartbeat_table_count, database, name);
}

/* If the server has yet to be asked about the table, this sets the question, and the kind means nothing. */
static enum table_kind kind_of(struct capture *capture, struct slice database, struct slice name)
{
    struct written_table *table = NULL;
    for (size_t i = 0; !table && i < capture->written_count; i++)
        if (catalog_names_table(&capture->catalog, database, name, &capture->written[i].name))
            table = &capture->written[i];
    if (!table) {
        table = APPEND(capture->written, capture->written_count);
        table->name = table_name_new(database, name);
    }
    if (!table->is_known)
        capture->question = QUESTION_TABLE_KIND;
    table->is_known = table->is_known && table->kind != TABLE_LOCKED; /* the next statement asks again */
    return table->kind;
}

bool statements_answer(struct capture *capture, struct sql *sql, struct error *error)
{
    if (capture->question == QUESTION_CHARSET)
        return charsets_learn_collation(&capture->catalog.charsets, sql, capture->item.statement.collation, error);
    for (size_t i = 0; i < capture->written_count; i++) {
        struct written_table *table = &capture->written[i];
        if (!table->is_known && !schema_find_kind(sql, table->name.database, table->name.name, &table->kind, error))
            return false;
        table->is_known = true;
    }
    return true;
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
static bool is_confined(const struct applier *applier, struct slice database, struct slice name)
{
    struct capture *capture = applier->capture;
    if (is_housekeeping(capture, database, name))
        return true;
    bool may_be_servers = is_servers_delete(applier->statement, database, name);
    enum table_kind kind =
        may_be_servers || capture->server.mariadb ? kind_of(capture, database, name) : TABLE_ORDINARY;
    return kind == TABLE_VERSIONED_BY_ID || (kind == TABLE_MEMORY && may_be_servers);
}

/*
 * A view, a trigger or a routine can carry the write to any table, and stoker's grants do not let it see which. A write
 * to a named table is its statement's only impact, so the statement can be applied again after a question.
 */
static void on_write(const struct applier *applier, enum verb verb, struct slice database, struct slice name)
{
    struct capture *capture = applier->capture;
    const struct watched *watched = catalog_find(&capture->catalog, database, name);
    char detail[RESYNC_DETAIL_SIZE];
    if (catalog_is_outbox(&capture->catalog, watched)) {
        if (verb == VERB_INSERT)
            capture_note_outbox_gap(capture,
                                    "a call was logged as a statement, by a session whose binlog_format is not ROW");
        return;
    }
    bool confined = name.size > 0 && is_confined(applier, database, name);
    if (capture->question != QUESTION_NONE)
        return;
    if (!confined)
        cascades_note_gap(&capture->cascades);
    if (name.size == 0) {
        snprintf(detail, sizeof detail,
                 "a write logged as a statement (%s), by a session whose binlog_format is not ROW", verb_text(verb));
        transaction_resync_all(&capture->transaction, RESYNC_STATEMENT, detail);
    } else if (!confined) {
        snprintf(detail, sizeof detail,
                 "a write logged as a statement (%s on %.*s.%.*s), by a session whose binlog_format "
                 "is not ROW; if that is a heartbeat, list its table in source.heartbeat_tables",
                 verb_text(verb), SLICE_ARGS(database), SLICE_ARGS(name));
        transaction_resync_all(&capture->transaction, RESYNC_STATEMENT, detail);
    } else if (watched) {
        snprintf(detail, sizeof detail, "a write logged as a statement (%s on %s.%s)", verb_text(verb),
                 watched->database, watched->name);
        changes_resync(&capture->changes, watched, RESYNC_STATEMENT, detail);
    }
}

static void on_impact(void *context, enum impact impact, enum verb verb, struct slice written_database,
                      struct slice written_name)
{
    struct applier *applier = context;
    char *database = catalog_logged_name(&applier->capture->catalog, written_database);
    char *name = catalog_logged_name(&applier->capture->catalog, written_name);
    if (impact == IMPACT_INDEXES || impact == IMPACT_TABLE)
        on_ddl(applier, impact, verb, slice_of(database), slice_of(name));
    else if (impact == IMPACT_UNKNOWN)
        capture_invalidate_all(applier->capture,
                               &(struct resync_cause){RESYNC_STATEMENT, "a statement that stoker does not know"});
    else
        on_write(applier, verb, slice_of(database), slice_of(name));
    free(database);
    free(name);
}

/* For a second reading of a statement, which can add to the tables that it names, and to nothing else. */
static void on_named_table(void *context, enum impact impact, enum verb verb, struct slice database, struct slice name)
{
    if (impact == IMPACT_INDEXES || impact == IMPACT_TABLE)
        on_impact(context, impact, verb, database, name);
}

/*
 * A statement is in the client's character set, unless the server composed it, as it does for CREATE TABLE ... SELECT
 * and on MySQL for CREATE VIEW. Those are in UTF-8, though their events name the client's set all the same.
 */
void statements_apply(struct capture *capture, const struct statement *statement)
{
    struct statement converted = *statement;
    struct applier applier = {capture, &converted};
    struct buf text = {0};
    if (!slice_is_ascii(statement->sql)) {
        const struct charset *charset = charsets_of_collation(&capture->catalog.charsets, statement->collation);
        if (!charset) {
            capture->question = QUESTION_CHARSET;
            return;
        }
        charset_add_statement(charset, statement->sql, &text);
        converted.sql = buf_slice(&text);
        converted.has_blank_nbsp = charset_has_blank_nbsp(charset);
    }
    statement_classify(&converted, on_impact, &applier);
    if (!slice_equal(converted.sql, statement->sql) &&
        !u8_check((const uint8_t *)statement->sql.data, statement->sql.size))
        statement_classify(statement, on_named_table, &applier);
    buf_free(&text);
}
