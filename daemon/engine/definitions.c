#include "engine/definitions.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "engine/state/snapshot.h"
#include "source/filters.h"

static void defer_rule(struct routes *routes, uint32_t rule, const struct watched *watched, struct coordinate until)
{
    char differs[320];
    snprintf(differs, sizeof differs, "the definition of %s.%s has changed", watched->database, watched->name);
    for (uint32_t i = routes->first[rule]; i < routes->first[rule + 1]; i++) {
        const char *cause = route_owes_sweep(&routes->at[i]) ? NULL : differs;
        routes_defer(routes, i, watched->cause[0] ? watched->cause : cause, until);
    }
}

static void report_fit(const struct catalog *catalog, uint32_t rule)
{
    struct error error;
    if (catalog_check_rule(catalog, rule, &error))
        return;
    if (catalog_rule_is_broken(catalog, rule))
        log_error("%s; until then its keys are deleted", error.text);
    else
        log_warn("%s", error.text);
}

static void take_change(struct engine *engine, struct watched *watched, struct coordinate end)
{
    struct routes *routes = &engine->routes;
    for (size_t i = 0; i < watched->rules.count; i++) {
        uint32_t rule = watched->rules.at[i];
        for (uint32_t route = routes->first[rule]; route < routes->first[rule + 1]; route++) {
            routes->at[route].epoch = ++routes->epoch;
            route_reset_prefill(&routes->at[route]);
        }
        report_fit(&engine->catalog, rule);
        defer_rule(routes, rule, watched, end);
    }
    for (size_t i = 0; i < watched->path_count; i++)
        defer_rule(routes, watched->paths[i].rule, watched, end);
    if (watched->rules.count + watched->path_count > 0)
        transaction_distrust_prepared(&engine->follower.transaction);
    watched->proven_from = end;
    watched->changed = false;
    watched->cause[0] = '\0';
}

static void rebind(struct engine *engine, struct coordinate end)
{
    struct routes *routes = &engine->routes;
    size_t count = routes->count;
    for (uint32_t rule = 0; rule < engine->rules->count; rule++) {
        const struct plan *plan = engine->catalog.bindings[rule].plan;
        routes_rebind(routes, rule, plan ? plan->pattern : NULL);
    }
    for (size_t retired = count; retired < routes->count; retired++)
        routes_defer(routes, (uint32_t)retired, NULL, end);
}

/* A rule that ran before goes on, broken, so that a schema change during a restart stops no other rule. */
static bool check_new_rules(const struct engine *engine, struct error *error)
{
    const struct routes *routes = &engine->routes;
    for (uint32_t rule = 0; rule < engine->rules->count; rule++)
        for (uint32_t i = routes->first[rule]; i < routes->first[rule + 1]; i++)
            if (!routes->at[i].known && !catalog_check_rule(&engine->catalog, rule, error))
                return false;
    return true;
}

static bool needs_resync(const struct cascade_path *path)
{
    return path->trigger == CASCADE_ON_DELETE && !path->key_sources;
}

static void warn_of_cascades(const struct engine *engine, const struct watched *parent)
{
    for (size_t i = 0; i < parent->path_count; i++) {
        const struct cascade_path *path = &parent->paths[i], *first = parent->paths;
        while (first < path && !(needs_resync(first) && first->rule == path->rule))
            first++;
        if (needs_resync(path) && first == path)
            log_warn("rule \"%s\": every DELETE from %s.%s will resync it, as the binlog leaves out the rows that a "
                     "foreign key changes; to avoid that, make the foreign key ON DELETE RESTRICT and delete the child "
                     "rows first, or key the rule by the foreign key's columns",
                     engine->rules->at[path->rule].config->name, parent->database, parent->name);
    }
}

static bool begin(struct engine *engine, struct error *error)
{
    if (!check_new_rules(engine, error))
        return false;
    snapshot_restore_tables(&engine->catalog, &engine->resumed);
    for (size_t i = 0; i < engine->catalog.table_count; i++) {
        const struct watched *watched = engine->catalog.tables[i];
        for (size_t j = 0; !watched->changed && j < watched->rules.count; j++)
            report_fit(&engine->catalog, watched->rules.at[j]);
        warn_of_cascades(engine, watched);
    }
    engine->follower.has_definitions = true;
    return true;
}

/* The rules' own tables have been checked, but not those that cascade into them. */
static bool check_filters(struct engine *engine, struct sql *sql, struct error *error)
{
    struct table_name *tables = NULL;
    size_t count = 0;
    bool filtered;
    for (size_t i = 0; i < engine->catalog.table_count; i++) {
        const struct watched *watched = engine->catalog.tables[i];
        if (watched->path_count > 0)
            *APPEND(tables, count) = (struct table_name){watched->database, watched->name};
    }
    bool passes = filters_check(sql, &engine->feed.server, tables, count, &filtered, error);
    free(tables);
    if (filtered && !engine->follower.has_definitions)
        log_warn(
            "the source has binlog_do_db or binlog_ignore_db, which filter TRUNCATE and other DDL by the session's "
            "default database: stoker misses such a statement unless that is a logged one");
    return passes || WRAP(error, "following a foreign key");
}

/* A restart empties a MEMORY table, and a crash can damage a MyISAM one, with nothing in the binlog. */
static void doubt_volatile_tables(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        if (watched->table && !watched->table->transactional) {
            watched->changed = true;
            snprintf(watched->cause, sizeof watched->cause, "the source restarted, and %s.%s has no transactions",
                     watched->database, watched->name);
        }
    }
}

bool definitions_reload(struct engine *engine, struct sql *sql, struct error *error)
{
    struct catalog *catalog = &engine->catalog;
    struct position end = {0};
    bool loaded = catalog_refresh(catalog, sql, &engine->feed.server, error) && check_filters(engine, sql, error) &&
                  server_end(sql, &engine->feed.server, &end, error) &&
                  (engine->follower.has_definitions || begin(engine, error));
    if (loaded && engine->feed.restarted)
        doubt_volatile_tables(catalog);
    engine->feed.restarted = engine->feed.restarted && !loaded;
    if (loaded)
        rebind(engine, end.at);
    for (size_t i = 0; loaded && i < catalog->table_count; i++)
        if (catalog->tables[i]->changed)
            take_change(engine, catalog->tables[i], end.at);
    engine->follower.tables_stale = !loaded;
    position_free(&end);
    return loaded;
}
