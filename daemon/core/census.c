#include "core/census.h"

#include "base/log.h"
#include "core/audit.h"
#include "core/tasks.h"
#include "core/unmatched.h"

/* The pause is in rounds of the audit. A rule that has just become a suspect cuts it to a tenth. */
enum { MIN_ROUNDS = 6, KEYS_PER_ROUND = 5000, LISTING_MS_PER_ROUND = 20, HASTE = 10 };
enum { STOCK_PER_CACHE = 10000, MIN_STOCK = 40, MAX_SUSPECTS = 16 };

static bool is_in_cache(const struct route *route, const struct target *first)
{
    return route->rule && route->pattern && route->target->server.setup == first->server.setup;
}

static bool wants_stock(const struct core *core, const struct route *route)
{
    return route->audit_keys.size == 0 && !route->target->cache->unlistable && audit_takes_keys(core, route);
}

/* A sweep shows the keys that it deletes, and leaves none for a census to see. */
static void note_swept_keys(struct core *core)
{
    FOR_EACH_ROUTE (route, core)
        if (route->evidence && !route->evidence->has_had_keys && route->resync.deleted > 0 &&
            !route->target->cache->unlistable)
            unmatched_note_key(route);
}

static bool is_due(const struct core *core, const struct target *first)
{
    uint64_t rounds = first->census_rounds;
    int64_t pause_ms = (int64_t)(rounds > MIN_ROUNDS ? rounds : MIN_ROUNDS) * core->config->audit_interval_ms;
    int64_t waited_ms = first->census_ms ? core->now_ms - first->census_ms : pause_ms;
    bool is_wanted = false;
    FOR_EACH_ROUTE (route, core) {
        if (!is_in_cache(route, first))
            continue;
        if (!route->target->cache->up || route->state == ROUTE_SWEEPING)
            return false;
        is_wanted = is_wanted || (waited_ms >= pause_ms / HASTE && unmatched_awaits_census(route)) ||
                    (waited_ms >= pause_ms && (wants_stock(core, route) || unmatched_is_suspect(route)));
    }
    return is_wanted;
}

/* Of the routes that share their evidence, one is named. Those that have never been examined come first. */
static void name_suspects(struct core *core, struct task *task)
{
    uint64_t ticket = core_next_ticket(core);
    size_t count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < task->read.route_count && count < MAX_SUSPECTS; i++) {
            const struct route *route = task_route(core, task, i);
            if (!(pass == 0 ? unmatched_awaits_census : unmatched_is_suspect)(route) ||
                route->evidence->census == ticket)
                continue;
            route->evidence->census = ticket;
            task->read.routes[i].census.is_suspect = true;
            count++;
        }
    }
}

/* An orphan of a delete rule shows only to an audit that has seen the key before, so its sample stays the same. */
static void start(struct core *core, const struct target *first)
{
    struct task *task = core->audit.census = task_new(core, READ_CENSUS);
    FOR_EACH_ROUTE (route, core)
        if (is_in_cache(route, first))
            task_add_route(core, task, route);
    size_t share = STOCK_PER_CACHE / task->read.route_count;
    for (size_t i = 0; i < task->read.route_count; i++) {
        const struct route *route = task_route(core, task, i);
        if (wants_stock(core, route))
            task->read.routes[i].census =
                (struct route_census){share > MIN_STOCK ? share : MIN_STOCK,
                                      .seed = core->seed + (route_only_deletes(route) ? 0 : (uint64_t)core->now_ms)};
    }
    name_suspects(core, task);
    core->audit.census_began_ms = core->now_ms;
    task_start(core, task);
}

void census_tick(struct core *core)
{
    note_swept_keys(core);
    for (size_t i = 0; !core->audit.census && i < core->target_count; i++) {
        const struct target *target = &core->targets[core->audit.census_turn++ % core->target_count];
        if (target->server.index == 0 && is_due(core, target))
            start(core, target);
    }
}

static void take_results(struct core *core, struct task *task)
{
    for (size_t i = 0; i < task->read.route_count; i++) {
        struct route *route = task_route(core, task, i);
        const struct task_route *counted = &task->read.routes[i];
        if (counted->census.has_keys)
            unmatched_note_key(route);
        if (route->rule)
            buf_add_slice(&route->audit_keys, buf_slice(&counted->keys));
    }
    for (size_t i = 0; i < task->read.route_count; i++) {
        struct route *route = task_route(core, task, i);
        struct route_census *census = &task->read.routes[i].census;
        if (census->is_suspect && unmatched_is_suspect(route))
            unmatched_judge(core, route, buf_text(&census->lookalikes));
    }
}

/* A listing leaves out the keys beyond a prefix that is read from the cache, so its time counts too. */
static uint64_t rounds_for(const struct core *core, const struct task *task)
{
    uint64_t by_keys = task->read.most_keys / KEYS_PER_ROUND;
    uint64_t by_time = (uint64_t)(core->now_ms - core->audit.census_began_ms) / LISTING_MS_PER_ROUND;
    return by_keys > by_time ? by_keys : by_time;
}

void census_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    struct target *any = task_route(core, task, 0)->target, *first = any - any->server.index;
    core->audit.census = NULL;
    first->census_ms = core->now_ms;
    if (was_cancelled)
        return;
    first->census_rounds = rounds_for(core, task);
    if (task->read.succeeded)
        take_results(core, task);
    else if (core_log_due(core, &core->audit.log_ms))
        log_warn("the audit cannot list cache \"%s\": %s", first->cache->config->name, task->read.error.text);
}
