#include "engine/follow/statements.h"

#include <stdio.h>

#include "engine/catalog/merges.h"

void statements_distrust_all(struct follower *follower, const char *cause)
{
    for (size_t i = 0; i < follower->catalog->table_count; i++)
        catalog_distrust(follower->catalog, follower->catalog->tables[i], cause);
    follower->tables_stale = follower->catalog->lacks_tables = true;
}

struct occasion {
    struct follower *follower;
    const struct statement *statement;
};

/* Then a row may keep its place, and yet have another key. */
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

static void look_for_members(struct follower *follower, struct slice database, struct slice name)
{
    bool is_plain = slice_is_ascii(database) && slice_is_ascii(name) && !follower->catalog->folds_names;
    for (size_t i = 0; i < follower->catalog->rules->family_count; i++)
        if (!is_plain || family_matches(follower->catalog->rules->families[i], database, name))
            follower->tables_stale = follower->catalog->lacks_tables = true;
}

/* A query that the server refused may have lacked just this table or view, whose name stoker then never learnt. */
static void retry_broken_queries(struct follower *follower)
{
    struct catalog *catalog = follower->catalog;
    for (size_t i = 0; i < catalog->rule_count; i++)
        if (catalog->bound[i].problem)
            catalog->bound[i].stale = follower->tables_stale = true;
}

static void on_ddl(const struct occasion *occasion, enum impact impact, const char *verb, struct slice database,
                   struct slice name)
{
    struct follower *follower = occasion->follower;
    struct catalog *catalog = follower->catalog;
    struct coordinate at = follower->decoder.position.at;
    look_for_members(follower, database, name);
    retry_broken_queries(follower);
    if (strcmp(verb, "TRUNCATE") == 0 ? merges_note_truncate(catalog, database, name, at)
                                      : impact == IMPACT_TABLE && merges_note_ddl(catalog, database, name, at))
        follower->tables_stale = true;
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        char cause[sizeof watched->cause];
        if (!catalog_may_name(catalog, database, watched->database) ||
            (name.size > 0 && !catalog_may_name(catalog, name, watched->name)))
            continue;
        bool changes_keys = strcmp(verb, "ALTER TABLE") == 0 && redefines_key(catalog, watched, occasion->statement);
        snprintf(cause, sizeof cause, "%s%s on %s.%s", verb, changes_keys ? " of a key's column" : "",
                 watched->database, watched->name);
        if (impact == IMPACT_TABLE || watched->readers.count > 0)
            catalog_distrust(catalog, watched, cause);
        watched->stale = follower->tables_stale = true;
    }
}

/* No trigger or view leads out of the server's own tables, and the config vouches for its heartbeat tables. */
static bool is_harmless(const struct follower *follower, struct slice database, struct slice name)
{
    const struct source_config *source = follower->source;
    if (catalog_find(follower->catalog, database, name))
        return false;
    for (size_t i = 0; i < source->heartbeat_table_count; i++)
        if (slice_is(database, source->heartbeat_tables[i].database) &&
            slice_is(name, source->heartbeat_tables[i].name))
            return true;
    return slice_is(database, "mysql");
}

/* A view, a trigger or a routine can carry the write to any table, and stoker's grants do not let it see which. */
static void on_write(struct follower *follower, const char *verb, struct slice database, struct slice name)
{
    char cause[400];
    if (catalog_is_outbox(follower->catalog, catalog_find(follower->catalog, database, name))) {
        if (strcmp(verb, "INSERT") == 0)
            follower->hooks.outbox_gap(follower->hooks.context,
                                       "a call was logged as a statement, by a session whose binlog_format is not ROW");
        return;
    }
    if (name.size == 0)
        snprintf(cause, sizeof cause, "a write logged as a statement (%s), by a session whose binlog_format is not ROW",
                 verb);
    else if (!is_harmless(follower, database, name))
        snprintf(cause, sizeof cause,
                 "a write logged as a statement (%s on %.*s.%.*s), by a session whose binlog_format "
                 "is not ROW; if that is a heartbeat, list its table in source.heartbeat_tables",
                 verb, SLICE_ARGS(database), SLICE_ARGS(name));
    else
        return;
    transaction_doubt_all(&follower->transaction, cause);
}

static void on_impact(void *context, enum impact impact, const char *verb, struct slice database, struct slice name)
{
    const struct occasion *occasion = context;
    if (impact == IMPACT_INDEXES || impact == IMPACT_TABLE)
        on_ddl(occasion, impact, verb, database, name);
    else if (impact == IMPACT_UNKNOWN)
        statements_distrust_all(occasion->follower, "a statement that stoker does not know");
    else
        on_write(occasion->follower, verb, database, name);
}

void statements_apply(struct follower *follower, const struct statement *statement)
{
    statement_classify(statement, on_impact, &(struct occasion){follower, statement});
}
