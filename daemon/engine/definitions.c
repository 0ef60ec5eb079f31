#include "engine/definitions.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "check/admission.h"
#include "engine/causes.h"
#include "engine/state/snapshot.h"

static void defer_rule(struct routes *routes, uint32_t rule, const struct watched *watched, struct coordinate until)
{
    char differs[320];
    snprintf(differs, sizeof differs, "the definition of %s.%s has changed", watched->database, watched->name);
    for (uint32_t i = routes->spans[rule].first; i < routes->spans[rule].end; i++) {
        const char *cause = route_owes_sweep(&routes->at[i]) ? NULL : differs;
        routes_defer(routes, i, watched->cause[0] ? watched->cause : cause, until);
    }
}

static void report_fit(const struct catalog *catalog, uint32_t rule)
{
    struct error error;
    if (catalog_check_rule(catalog, rule, &error))
        return;
    if (catalog->bound[rule].obstacle)
        log_error("%s; until then its keys may go stale", error.text);
    else if (catalog_rule_is_broken(catalog, rule))
        log_error("%s; until then its keys are deleted", error.text);
    else
        log_warn("%s", error.text);
}

static void renew_rule(struct engine *engine, uint32_t rule)
{
    struct routes *routes = &engine->routes;
    for (uint32_t route = routes->spans[rule].first; route < routes->spans[rule].end; route++) {
        routes->at[route].epoch = ++routes->epoch;
        route_reset_prefill(&routes->at[route]);
    }
    report_fit(&engine->catalog, rule);
}

static void take_change(struct engine *engine, struct watched *watched, struct coordinate end)
{
    for (struct dependent each = {0}; catalog_next_dependent(&engine->catalog, watched, &each);) {
        if (each.how != DEPENDS_BY_CASCADE)
            renew_rule(engine, each.rule);
        else if (watched_is_opaque(watched))
            report_fit(&engine->catalog, each.rule);
        defer_rule(&engine->routes, each.rule, watched, end);
    }
    follower_prove_from(&engine->follower, watched, end);
}

/* The table of a family's rule may be gone before stoker has seen it. Its keys had the shape of its siblings'. */
static void borrow_pattern(struct engine *engine, const struct rule *rule)
{
    struct routes *routes = &engine->routes;
    for (size_t i = 0; i < routes->count && !routes->at[routes->spans[rule->index].first].pattern; i++) {
        const struct route *sibling = &routes->at[i];
        if (!sibling->rule || sibling->rule->family != rule->family || !sibling->pattern)
            continue;
        struct pattern *pattern = pattern_new(rule->config->template, sibling->pattern->shapes);
        if (pattern_restrict(pattern, rule->config->owns, &(struct error){0}))
            routes_rebind(routes, rule->index, pattern);
        pattern_free(pattern);
    }
}

static void rebind(struct engine *engine, struct coordinate end)
{
    struct routes *routes = &engine->routes;
    size_t count = routes->count;
    for (uint32_t rule = 0; rule < engine->rules->count; rule++) {
        const struct plan *plan = catalog_plan(&engine->catalog, rule);
        routes_rebind(routes, rule, plan ? plan->pattern : NULL);
    }
    for (uint32_t rule = 0; rule < engine->rules->count; rule++)
        if (engine->rules->at[rule]->family && !engine->rules->at[rule]->retired)
            borrow_pattern(engine, engine->rules->at[rule]);
    for (size_t retired = count; retired < routes->count; retired++)
        routes_defer(routes, (uint32_t)retired, NULL, end);
}

static bool begin(struct engine *engine, struct sql *sql, struct error *error)
{
    if (!admission_check(engine, sql, error))
        return false;
    snapshot_restore_tables(&engine->catalog, &engine->resumed);
    for (size_t i = 0; i < engine->catalog.table_count; i++) {
        const struct watched *watched = engine->catalog.tables[i];
        for (size_t j = 0; !watched->changed && j < watched->bindings.count; j++)
            report_fit(&engine->catalog, catalog_rule_at(&engine->catalog, watched, j)->index);
    }
    engine->follower.has_definitions = true;
    return true;
}

static bool check_filters(struct engine *engine, struct sql *sql, struct error *error)
{
    bool filtered = false;
    bool checked = catalog_check_filters(&engine->catalog, sql, &engine->feed.server, &filtered, error);
    if (filtered && !engine->follower.has_definitions)
        log_warn(
            "the source has binlog_do_db or binlog_ignore_db, which filter TRUNCATE and other DDL by the session's "
            "default database: stoker misses such a statement unless that is a logged one");
    return checked;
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

static void route_new_rules(struct engine *engine)
{
    size_t count = engine->routes.count;
    transaction_add_rules(&engine->follower.transaction, engine->rules->count);
    routes_adopt_rules(&engine->routes, engine->config, engine->rules);
    for (size_t i = count; i < engine->routes.count; i++)
        routes_owe(&engine->routes, (uint32_t)i, CAUSE_NEW_RULE);
}

void definitions_adopt_rules(struct engine *engine)
{
    if (engine->catalog.rules)
        catalog_adopt_rules(&engine->catalog);
    route_new_rules(engine);
    engine->follower.tables_stale = true;
}

bool definitions_reload(struct engine *engine, struct sql *sql, struct error *error)
{
    struct catalog *catalog = &engine->catalog;
    struct position end = {0};
    engine->follower.tables_stale = true;
    bool loaded = catalog_refresh(catalog, sql, &engine->feed.server, error);
    route_new_rules(engine);
    loaded = loaded && check_filters(engine, sql, error) && server_end(sql, &engine->feed.server, &end, error) &&
             (engine->follower.has_definitions || begin(engine, sql, error));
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

bool definitions_read(struct engine *engine, struct error *error)
{
    struct sql *sql = server_connect(&engine->feed.server, SQL_READ_TIMEOUT_S, error);
    bool loaded = sql && definitions_reload(engine, sql, error);
    sql_close(sql);
    return loaded;
}
