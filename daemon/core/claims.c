#include "core/claims.h"

#include "base/log.h"
#include "core/resyncs.h"
#include "core/routes.h"
#include "core/tasks.h"

enum { REFUSED_RETRY_MS = 60000 }; /* each try lists the whole server */

void claims_require(struct route *route)
{
    route->claim.state = CLAIM_PENDING;
}

static void grant(struct route *route)
{
    pattern_free(route->claim.granted);
    route->claim = (struct route_claim){.state = CLAIM_GRANTED};
}

/* Frees a pattern that no survey has cleared, and that therefore may not be swept. */
static void give_up(const struct route *route, struct pattern *unchecked)
{
    if (unchecked && rule_writes(route->rule))
        log_warn("%s: a pattern that may cover someone else's keys is dropped with no sweep, so values that stoker has "
                 "stored under it may remain",
                 route_label(route).text);
    pattern_free(unchecked);
}

struct pattern *claims_change_pattern(struct route *route, struct pattern *old)
{
    if (route->claim.state == CLAIM_GRANTED) {
        route->claim = (struct route_claim){CLAIM_PENDING, pattern_copy(old)};
        return old;
    }
    give_up(route, old);
    claims_require(route);
    if (route->claim.granted && pattern_equal(route->claim.granted, route->pattern))
        grant(route);
    return NULL;
}

void claims_retire(struct route *route)
{
    if (route->claim.state == CLAIM_GRANTED)
        return;
    give_up(route, route->pattern);
    route->pattern = route->claim.granted;
    route->claim = (struct route_claim){.state = CLAIM_GRANTED};
}

/* A former pattern waits for the first survey of its successor, so that one sweep serves both and rewrites the keys. */
bool claims_block(const struct core *core, const struct route *route)
{
    for (size_t i = 0; !route->rule && i < core->route_count; i++) {
        const struct route *other = core->routes[i];
        if (other->claim.state == CLAIM_PENDING && other->claim.granted && other->target == route->target &&
            pattern_equal(other->claim.granted, route->pattern))
            return true;
    }
    return route->claim.state != CLAIM_GRANTED;
}

static bool is_due(const struct core *core, const struct route *route)
{
    if (route->state == ROUTE_HELD || route->claim.state == CLAIM_FAILED)
        return core->now_ms >= route->target->survey_at_ms;
    return route->claim.state == CLAIM_PENDING && core->now_ms >= route->target->survey_ended_ms + RETRY_MS;
}

static void start(struct core *core, struct target *target)
{
    struct task *task = target->survey = task_new(core, READ_CLAIMS);
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target || !route->pattern || route->state == ROUTE_GONE)
            continue;
        struct task_route *added = task_add_route(core, task, route);
        added->is_claiming = route->state == ROUTE_HELD || route->claim.state != CLAIM_GRANTED;
        added->granted = route->claim.granted ? pattern_copy(route->claim.granted) : NULL;
    }
    task_start(core, task);
}

void claims_tick(struct core *core)
{
    FOR_EACH_ROUTE (route, core) {
        struct target *target = route->target;
        if (is_due(core, route) && route->pattern && !target->survey && core_may_scan(core) && target->cache->up)
            start(core, target);
    }
}

/* The result says nothing of a pattern that the route has got since the survey began. */
static void take_result(struct core *core, struct route *route, const struct task_route *surveyed, bool succeeded)
{
    if (!surveyed->is_claiming || !route->rule || !pattern_equal(route->pattern, surveyed->pattern))
        return;
    if (succeeded && !surveyed->foreign) {
        grant(route);
        if (route->state == ROUTE_HELD)
            resync_release_hold(core, route);
    } else if (route->claim.state == CLAIM_PENDING) {
        route->claim.state = CLAIM_FAILED;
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
        if (read->routes[i].foreign)
            *problem = read->error;
        take_result(core, task_route(core, task, i), &read->routes[i], read->succeeded);
    }
    target->survey_ended_ms = core->now_ms;
    if (problem->text[0] && (read->succeeded || core_log_due(core, &target->survey_log_ms)))
        log_error("%s", problem->text);
    target->survey_at_ms = core->now_ms + (read->succeeded && problem->text[0] ? REFUSED_RETRY_MS : RETRY_MS);
}
