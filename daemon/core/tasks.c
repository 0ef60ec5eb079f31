#include "core/tasks.h"

#include "base/alloc.h"
#include "core/audit.h"
#include "core/census.h"
#include "core/claims.h"
#include "core/pass_logs.h"
#include "core/prefills.h"
#include "core/query_results.h"
#include "core/rebuilder.h"
#include "core/routes.h"
#include "core/sweeps.h"
#include "core/warmup.h"

static const struct handler {
    void (*take_results)(struct core *core, struct task *task, const struct read_batch *batch);
    void (*ended)(struct core *core, struct task *task, bool was_cancelled);
    bool waits_for_room; /* its results are bulk writes */
} HANDLERS[] = {
    [READ_QUERIES] = {query_results_take, query_results_task_ended, false},
    [READ_LOOKUPS] = {query_results_take, query_results_task_ended, false},
    [READ_KEYS] = {warmup_take_results, warmup_task_ended, false},
    [READ_COMPARISON] = {pass_logs_take_results, pass_logs_task_ended, false},
    [READ_SWEEP] = {sweeps_take_results, sweeps_task_ended, true},
    [READ_PREFILL] = {prefills_take_results, prefills_task_ended, true},
    [READ_STRUCTURES] = {rebuilder_take_results, rebuilder_task_ended, false},
    [READ_CLAIMS] = {NULL, claims_task_ended, false},
    [READ_CENSUS] = {NULL, census_task_ended, false},
    [READ_AUDIT] = {NULL, audit_task_ended, false},
};

struct task *task_new(struct core *core, enum read_kind kind)
{
    struct task *task = xcalloc(1, sizeof *task);
    task->read = (struct read_task){kind, .epoch = core->epoch};
    return task;
}

struct task_route *task_add_route(struct core *core, struct task *task, const struct route *route)
{
    struct task_route *added = APPEND(task->read.routes, task->read.route_count);
    *added = (struct task_route){
        .id = route->id,
        .rule = route->rule,
        .plan = plan_retain(route_plan(core, route)),
        .key_plan = plan_retain(route_key_plan(core, route)),
        .pattern = pattern_copy(route->pattern),
        .server = route->target->server,
        .store = route_is_on_demand(route) ? route->target->cache->store : NULL,
        .is_up = route->target->cache->up,
    };
    return added;
}

void task_start(struct core *core, struct task *task)
{
    task->ticket = core->last_ticket;
    task->next = core->tasks;
    core->tasks = task;
    core->task_counts[task->read.kind]++;
    core->actions.start_read(core->actions.context, &task->read);
}

static void end(struct core *core, struct task *task, bool was_cancelled)
{
    struct read_task *read = &task->read;
    struct task **link = &core->tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    core->task_counts[read->kind]--;
    HANDLERS[read->kind].ended(core, task, was_cancelled);
    for (size_t i = 0; i < read->route_count; i++) {
        plan_release(read->routes[i].plan);
        plan_release(read->routes[i].key_plan);
        pattern_free(read->routes[i].pattern);
        pattern_free(read->routes[i].granted);
        colon_keys_free(&read->routes[i].colons.known);
        buf_free(&read->routes[i].colons.found);
        buf_free(&read->routes[i].cursor);
        buf_free(&read->routes[i].keys);
        buf_free(&read->routes[i].census.lookalikes);
        buf_free(&read->routes[i].audit.marks);
        buf_free(&read->routes[i].audit.sightings);
        buf_free(&read->routes[i].sweep.vouched.hashes);
    }
    buf_free(&read->input);
    position_free(&read->position);
    free(read->routes);
    free(task);
}

void task_cancel(struct core *core, struct task *task)
{
    if (!task)
        return;
    core->actions.cancel_read(core->actions.context, &task->read);
    end(core, task, true);
}

bool task_is_outdated(const struct core *core, const struct task *task)
{
    for (size_t i = 0; i < task->read.route_count; i++)
        if (task_route(core, task, i)->epoch > task->read.epoch)
            return true;
    return false;
}

void core_cancel_reads(struct core *core)
{
    while (core->tasks)
        task_cancel(core, core->tasks);
    core->epoch++; /* so that no connection is used again */
}

/* Bulk writes leave half of the window to the stream. But while other routes are queueing, bulk writes queue too. */
bool core_has_room_for(const struct core *core, const struct read_task *read)
{
    for (size_t i = 0; HANDLERS[read->kind].waits_for_room && i < read->route_count; i++) {
        const struct route *route = core->routes[read->routes[i].id.index];
        const struct target *target = route->target;
        if (route->writes.queue.memory.count > 0 ||
            (target->waiting_count == 0 && target->cache->backlog_size > target->window / 2))
            return false;
    }
    return true;
}

void core_read_results(struct core *core, struct read_task *read, const struct read_batch *batch)
{
    if (HANDLERS[read->kind].take_results)
        HANDLERS[read->kind].take_results(core, (struct task *)read, batch);
}

void core_read_ended(struct core *core, struct read_task *read)
{
    end(core, (struct task *)read, false);
    core->ticked_ms = 0;
}
