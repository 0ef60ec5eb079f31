#include "core/claims.h"

#include "base/log.h"
#include "core/resyncs.h"
#include "core/tasks.h"

enum { REFUSED_RETRY_MS = 60000 }; /* each try lists the whole server */

static void start(struct core *core, struct target *target)
{
    struct task *task = target->survey = task_new(core, READ_CLAIMS);
    FOR_EACH_ROUTE (route, core)
        if (route->target == target && route->pattern && route->state != ROUTE_GONE)
            task_add_route(core, task, route);
    task_start(core, task);
}

void claims_tick(struct core *core)
{
    FOR_EACH_ROUTE (route, core) {
        struct target *target = route->target;
        if (route->state == ROUTE_HELD && route->pattern && !target->survey && core_may_scan(core) &&
            target->cache->up && core->now_ms >= target->survey_at_ms)
            start(core, target);
    }
}

void claims_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    struct target *target = task_route(core, task, 0)->target;
    const struct read_task *read = &task->read;
    struct error *problem = &target->claim_problem;
    target->survey = NULL;
    if (was_cancelled)
        return;
    problem->text[0] = '\0';
    if (!read->succeeded)
        error_set(problem, ERROR_TRANSIENT, "cannot check the keys of new rules on %s: %s",
                  cache_server_address(target->server)->text, read->error.text);
    for (size_t i = 0; i < read->route_count; i++) {
        struct route *route = task_route(core, task, i);
        if (read->routes[i].foreign)
            *problem = read->error;
        else if (read->succeeded && read->routes[i].is_held && route->state == ROUTE_HELD)
            resync_release_hold(core, route);
    }
    if (problem->text[0] && (read->succeeded || core_log_due(core, &target->survey_log_ms)))
        log_error("%s", problem->text);
    target->survey_at_ms = core->now_ms + (read->succeeded && problem->text[0] ? REFUSED_RETRY_MS : RETRY_MS);
}
