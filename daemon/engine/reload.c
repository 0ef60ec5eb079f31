#include "engine/reload.h"

#include "base/log.h"
#include "engine/causes.h"
#include "engine/definitions.h"
#include "rules/renew.h"

/* Their plans stay, for whatever still names them. */
static void unwatch_retired(struct catalog *catalog, struct watched *watched)
{
    size_t bindings = 0, readers = 0;
    for (size_t i = 0; i < watched->bindings.count; i++)
        if (!catalog_rule_at(catalog, watched, i)->retired)
            watched->bindings.at[bindings++] = watched->bindings.at[i];
    for (size_t i = 0; i < watched->readers.count; i++)
        if (!catalog->rules->at[watched->readers.at[i]]->retired)
            watched->readers.at[readers++] = watched->readers.at[i];
    watched->bindings.count = bindings;
    watched->readers.count = readers;
}

static void retire(struct engine *engine)
{
    for (size_t i = 0; i < engine->catalog.table_count; i++)
        unwatch_retired(&engine->catalog, engine->catalog.tables[i]);
    for (uint32_t rule = 0; rule < engine->routes.rule_count; rule++)
        if (engine->rules->at[rule]->retired)
            routes_retire_rule(&engine->routes, rule);
}

/* The checkpoint is about to be written with no wait for the caches, so it must not count such a resync as done. */
static void owe_unacknowledged(struct routes *routes)
{
    for (uint32_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->at[i];
        const struct target *target = &routes->targets[route->target];
        if (target->cache->acknowledged < target->debts_sent && route->sweep.paid > 0)
            routes_owe(routes, i, CAUSE_OPERATOR ": a reload, before the last resync was acknowledged");
    }
}

/* Before a new rule writes: or a crash, and a start with the former rules, would leave its values behind. */
static bool record(struct engine *engine, struct error *error)
{
    owe_unacknowledged(&engine->routes);
    engine->follower.tables_stale = true; /* which holds back the jobs */
    engine->feed.on_record = progress_save_debts(&engine->progress, error);
    engine->follower.tables_stale = !engine->feed.on_record;
    return engine->feed.on_record;
}

void reload_rules_while_detached(struct engine *engine)
{
    struct rules fresh;
    engine->feed.may_reload = engine->feed.on_record = false;
    engine_cancel_jobs(engine);
    reloader_take(engine->reloader);
    routes_hold(&engine->routes, &engine->reloader->unsurveyed);
    rules_load(&fresh, engine->config, &(struct error){0}); /* as the reloader has, without a fault */
    struct renewal renewal = rules_renew(engine->rules, &fresh);
    rules_free(&fresh);
    retire(engine);
    if (renewal.added > 0)
        transaction_distrust_prepared(&engine->follower.transaction);
    engine->catalog.lacks_tables = true;
    definitions_adopt_rules(engine);
    log_info("reloaded the rules: %zu kept, %zu new or changed, %zu former", renewal.kept, renewal.added,
             renewal.retired);
}

bool reload_rules(struct engine *engine, struct error *error)
{
    lookout_stop(engine->feed.lookout); /* which reads the config's rules */
    reload_rules_while_detached(engine);
    engine->feed.lookout = lookout_start(engine->config, &engine->feed.server);
    return definitions_read(engine, error) && record(engine, error);
}
