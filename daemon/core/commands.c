/* The commands that an operator gives: resync, prefill and flushed. */
#include "core/prefills.h"
#include "core/resyncs.h"
#include "core/routes.h"

static bool has_name(const char *name, const char *wanted)
{
    return !wanted || strcmp(name, wanted) == 0;
}

static bool note_flush(struct core *core, const char *cache)
{
    struct resync_cause cause = {RESYNC_CACHE_REPLACED, "an operator has flushed the cache"};
    bool any = false;
    for (size_t i = 0; i < core->target_count; i++) {
        if (has_name(core->targets[i].cache->config->name, cache)) {
            resync_replaced_target(core, &core->targets[i], cause, true);
            any = true;
        }
    }
    return any;
}

bool core_command(struct core *core, enum core_command command, const char *rule, const char *cache)
{
    if (command == COMMAND_FLUSHED)
        return note_flush(core, cache);
    bool any = false;
    FOR_EACH_ROUTE (route, core) {
        if (!route_can_resync(route) || !has_name(route->rule->config->name, rule) ||
            !has_name(route->target->cache->config->name, cache))
            continue;
        if (command == COMMAND_RESYNC)
            resync_request_for(core, route, RESYNC_OPERATOR);
        else
            prefill_request(route);
        any = true;
    }
    return any;
}
