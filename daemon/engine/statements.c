#include "engine/statements.h"

#include <stdio.h>

void statements_distrust_all(struct engine *engine, const char *cause)
{
    for (size_t i = 0; i < engine->catalog.table_count; i++)
        catalog_distrust(&engine->catalog, engine->catalog.tables[i], cause);
    engine->follower.tables_stale = engine->catalog.lacks_tables = true;
}

struct occasion {
    struct engine *engine;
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

static void look_for_members(struct engine *engine, struct slice database, struct slice name)
{
    bool is_plain = slice_is_ascii(database) && slice_is_ascii(name) && !engine->catalog.folds_names;
    for (size_t i = 0; i < engine->rules->family_count; i++)
        if (!is_plain || family_matches(engine->rules->families[i], database, name))
            engine->follower.tables_stale = engine->catalog.lacks_tables = true;
}

static void on_ddl(const struct occasion *occasion, enum impact impact, const char *verb, struct slice database,
                   struct slice name)
{
    struct engine *engine = occasion->engine;
    struct catalog *catalog = &engine->catalog;
    look_for_members(engine, database, name);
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
        watched->stale = engine->follower.tables_stale = true;
    }
}

/* No trigger or view leads out of the server's own tables, and the config vouches for its heartbeat tables. */
static bool is_harmless(const struct engine *engine, struct slice database, struct slice name)
{
    const struct source_config *source = &engine->config->source;
    if (catalog_find(&engine->catalog, database, name))
        return false;
    for (size_t i = 0; i < source->heartbeat_table_count; i++)
        if (slice_is(database, source->heartbeat_tables[i].database) &&
            slice_is(name, source->heartbeat_tables[i].name))
            return true;
    return slice_is(database, "mysql");
}

/* A view, a trigger or a routine can carry the write to any table, and stoker's grants do not let it see which. */
static void on_write(struct engine *engine, const char *verb, struct slice database, struct slice name)
{
    char cause[400];
    if (catalog_is_outbox(&engine->catalog, catalog_find(&engine->catalog, database, name))) {
        if (strcmp(verb, "INSERT") == 0)
            routes_note_gap(&engine->routes,
                            "a call was logged as a statement, by a session whose binlog_format is not ROW");
        return;
    }
    if (name.size == 0)
        snprintf(cause, sizeof cause, "a write logged as a statement (%s), by a session whose binlog_format is not ROW",
                 verb);
    else if (!is_harmless(engine, database, name))
        snprintf(cause, sizeof cause,
                 "a write logged as a statement (%s on %.*s.%.*s), by a session whose binlog_format "
                 "is not ROW; if that is a heartbeat, list its table in source.heartbeat_tables",
                 verb, SLICE_ARGS(database), SLICE_ARGS(name));
    else
        return;
    transaction_doubt_all(&engine->follower.transaction, cause);
}

static void on_impact(void *context, enum impact impact, const char *verb, struct slice database, struct slice name)
{
    const struct occasion *occasion = context;
    if (impact == IMPACT_INDEXES || impact == IMPACT_TABLE)
        on_ddl(occasion, impact, verb, database, name);
    else if (impact == IMPACT_UNKNOWN)
        statements_distrust_all(occasion->engine, "a statement that stoker does not know");
    else
        on_write(occasion->engine, verb, database, name);
}

void statements_apply(struct engine *engine, const struct statement *statement)
{
    statement_classify(statement, on_impact, &(struct occasion){engine, statement});
}
