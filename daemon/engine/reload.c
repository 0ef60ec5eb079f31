#include "engine/reload.h"

#include "base/log.h"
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

bool reload_rules(struct engine *engine, struct error *error)
{
    struct rules fresh;
    engine->feed.may_reload = false;
    engine_cancel_jobs(engine);
    lookout_stop(engine->feed.lookout); /* which reads the config's rules */
    reloader_take(engine->reloader);
    engine->feed.lookout = lookout_start(engine->config, &engine->feed.server);
    rules_load(&fresh, engine->config, error); /* as the reloader has, without a fault */
    struct renewal renewal = rules_renew(engine->rules, &fresh);
    rules_free(&fresh);
    retire(engine);
    if (renewal.added > 0)
        transaction_distrust_prepared(&engine->follower.transaction);
    engine->catalog.lacks_tables = true;
    definitions_adopt_rules(engine);
    log_info("reloaded the rules: %zu kept, %zu new or changed, %zu former", renewal.kept, renewal.added,
             renewal.retired);
    return definitions_read(engine, error);
}
