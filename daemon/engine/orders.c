#include "engine/orders.h"

#include "engine/causes.h"

static bool is_named(const char *name, const char *wanted)
{
    return !wanted || strcmp(name, wanted) == 0;
}

static size_t note_flush(struct routes *routes, const char *cache)
{
    size_t count = 0;
    for (uint32_t i = 0; i < routes->target_count; i++) {
        if (is_named(routes->targets[i].cache->config->name, cache)) {
            routes_note_new_life(routes, i, true);
            count++;
        }
    }
    return count;
}

static size_t owe(struct routes *routes, enum order order, const char *rule, const char *cache)
{
    size_t count = 0;
    for (uint32_t i = 0; i < routes->count; i++) {
        struct route *route = &routes->at[i];
        if (!route->rule || route_is_outbox(route) || !is_named(route->rule->config->name, rule) ||
            !is_named(routes->targets[route->target].cache->config->name, cache))
            continue;
        if (order == ORDER_RESYNC)
            routes_owe(routes, i, CAUSE_OPERATOR);
        else
            route_owe_prefill(route);
        count++;
    }
    return count;
}

bool orders_give(struct engine *engine, enum order order, const char *rule, const char *cache, struct error *error)
{
    if (engine->standby.waiting || engine->standby.deposed)
        return FAIL(error, "this daemon is standing by: ask the one that has the lock");
    return (order == ORDER_FLUSHED ? note_flush(&engine->routes, cache) : owe(&engine->routes, order, rule, cache)) >
               0 ||
           MISCONFIGURED(error, "the running daemon has no such rule or cache: if the config has changed, reload it");
}
