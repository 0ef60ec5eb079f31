#include "engine/reload.h"

#include "base/log.h"
#include "rules/renew.h"

void reload_while_detached(struct engine *engine)
{
    struct rules fresh;
    engine->replica.has_new_rules = false;
    replica_set_on_record(engine, false);
    core_cancel_reads(engine->core);
    reloader_take(engine->reloader);
    core_hold_routes(engine->core, &engine->reloader->held);
    rules_load(&fresh, engine->config, &(struct error){0}); /* the reloader has loaded the same without an error */
    struct renewal renewal = rules_renew(engine->rules, &fresh);
    rules_free(&fresh);
    capture_update_rules(engine->capture, renewal.added > 0);
    core_update_rules(engine->core, engine->rules);
    log_info("reloaded the rules: %zu kept, %zu new or changed, %zu former", renewal.kept, renewal.added,
             renewal.retired);
}

static void on_saved(struct engine *engine)
{
    replica_set_on_record(engine, true);
    replica_resume(engine);
}

/*
 * A new rule is saved before it writes any key. Otherwise a crash, followed by a start with the former rules, would
 * leave its values in the cache.
 */
static void on_tables_read(struct engine *engine)
{
    replica_save(engine, on_saved);
}

void reload_while_streaming(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    failover_monitor_stop(replica->monitor); /* its thread reads the config's rules */
    reload_while_detached(engine);
    replica->monitor = failover_monitor_start(engine->config, &replica->server);
    apply_ask_server(engine, on_tables_read);
}
