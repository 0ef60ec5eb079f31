#include "core/rebuilder.h"

#include "base/log.h"
#include "core/passes.h"
#include "core/prefills.h"
#include "core/routes.h"
#include "core/tasks.h"
#include "core/writes.h"
#include "model/tuple.h"

enum { MAX_SEARCHED = 512, MAX_SCANNED = 65536, MAX_ATTEMPTS = 3 };
/* After a scan the database gets a rest of so many times its length, in which structures gather for the next. */
enum { REST_PER_SCAN = 4, MIN_REST_MS = 1000 };

static size_t structures_per_task(const struct rebuilder *rebuilder)
{
    size_t most = (size_t)(rebuilder->scans ? MAX_SCANNED : MAX_SEARCHED) >> rebuilder->halvings;
    return most > 0 ? most : 1;
}

static bool has_members_in_drafts(const struct core *core, const struct route *route)
{
    const struct rebuilds *rebuilds = &route->target->rebuilds;
    if (!route_has_structures(route) || route->state == ROUTE_HELD || !route_plan(core, route))
        return false;
    for (size_t i = 0; i < rebuilds->draft_count; i++) {
        struct member structure = member_split(buf_slice(&rebuilds->drafts[i].key));
        if (pattern_lies_in(route->pattern, structure.key, structure.structure))
            return true;
    }
    return false;
}

/* Several rules, or the tables of a pattern, can share a structure. That of a removed or broken rule stays absent. */
void rebuilder_tick(struct core *core, struct target *target)
{
    struct rebuilder *rebuilder = &target->rebuilder;
    struct rebuilds *rebuilds = &target->rebuilds;
    struct task *task = NULL;
    if (rebuilder->task || !rebuilds_are_due(rebuilds) || !cache_is_alive(target->cache) || !core_may_read_keys(core) ||
        core->now_ms < rebuilder->retry_at_ms)
        return;
    rebuilds_begin(rebuilds, structures_per_task(rebuilder), &core->ledger, target->index);
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target || !has_members_in_drafts(core, route))
            continue;
        task = task ? task : task_new(core, READ_STRUCTURES);
        task_add_route(core, task, route);
    }
    if (!task) {
        rebuilds_end(rebuilds, target->cache);
        return;
    }
    for (size_t i = 0; i < rebuilds->draft_count; i++)
        tuple_add(&task->read.input, buf_slice(&rebuilds->drafts[i].key));
    rebuilder->task = task;
    rebuilder->began_ms = core->now_ms;
    task_start(core, task);
}

/* A write that is still queued is sent after the draft, and so is any later change of its member. */
static void write_drafts(struct core *core, struct target *target)
{
    for (size_t i = 0; i < target->rebuilds.draft_count; i++) {
        struct structure_draft *draft = &target->rebuilds.drafts[i];
        struct route *route = core->routes[draft->route.index];
        buf_add_slice(&draft->read, buf_slice(&draft->changed));
        if (draft->read.size > 0 && route_plan(core, route))
            writes_send_now(core, route,
                            &(struct effect){EFFECT_SET, .key = member_split(buf_slice(&draft->key)).key,
                                             .value = buf_slice(&draft->read), .encoding = ENCODING_MEMBERS});
    }
    rebuilds_end(&target->rebuilds, target->cache);
}

/* A structure that is too large for one command is begun with what has been read, and a prefill adds the rest. */
static void leave_to_prefill(struct core *core, const struct task *task, struct target *target)
{
    write_drafts(core, target);
    core->progress.is_outdated = true;
    for (size_t i = 0; i < task->read.route_count; i++) {
        struct route *route = task_route(core, task, i);
        log_warn("%s: a structure is too large to write at once, and lacks members until the next prefill is done",
                 route_label(route).text);
        prefill_reset(route);
        prefill_request(route);
    }
}

/* A member whose query has failed is left out, and the query is tried again as for any other key. */
void rebuilder_take_results(struct core *core, struct task *task, const struct read_batch *batch)
{
    struct target *target = task_route(core, task, 0)->target;
    struct rebuilds *rebuilds = &target->rebuilds;
    struct route_id id;
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &id, &effect);) {
        struct route *route = core->routes[id.index];
        struct cache_op op = cache_op_of(id, &effect);
        if (effect.op == EFFECT_QUERY)
            passes_send_read(core, &(struct batch_context){task, INT64_MAX, .since_ms = NOT_STALE}, route, &effect);
        else if (effect.op == EFFECT_SET && !pattern_disowns(route->pattern, effect.key) &&
                 route_admit(core, route, effect.key))
            rebuilds_add_read(rebuilds, &op);
    }
    if (rebuilds->op_count <= MAX_DRAFT_OPS && rebuilds->size <= MAX_DRAFT_SIZE)
        return;
    if (rebuilds->draft_count == 1 && !task_is_outdated(core, task))
        leave_to_prefill(core, task, target);
    size_t count = rebuilds->draft_count;
    task_cancel(core, task);
    while (count > 1 && structures_per_task(&target->rebuilder) >= count)
        target->rebuilder.halvings++;
}

/* To give up is safe, as the structures are absent. */
static void fail(struct core *core, struct target *target, const struct error *error)
{
    struct rebuilder *rebuilder = &target->rebuilder;
    rebuilder->retry_at_ms = core->now_ms + RETRY_MS;
    if (++rebuilder->failures < MAX_ATTEMPTS)
        return;
    if (core_log_due(core, &rebuilder->log_ms))
        log_warn("%zu structures on %s stay absent until they next change, as their rows cannot be read: %s",
                 target->rebuilds.draft_count, target->cache->address->text, error->text);
    rebuilder->failures = 0;
    rebuilds_end(&target->rebuilds, target->cache);
}

/* The structures that the task has not written are the next one's. */
void rebuilder_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    struct target *target = task_route(core, task, 0)->target;
    struct rebuilder *rebuilder = &target->rebuilder;
    struct rebuilds *rebuilds = &target->rebuilds;
    bool counts = !was_cancelled && !task_is_outdated(core, task);
    rebuilder->task = NULL;
    if (counts && task->read.succeeded) {
        if (rebuilder->halvings > 0 && rebuilds->op_count < MAX_DRAFT_OPS / 4 && rebuilds->size < MAX_DRAFT_SIZE / 4)
            rebuilder->halvings--;
        rebuilder->failures = 0;
        write_drafts(core, target);
    } else if (counts) {
        fail(core, target, &task->read.error);
    }
    rebuilder->scans = task->read.scanned;
    int64_t rest_ms = REST_PER_SCAN * (core->now_ms - rebuilder->began_ms);
    if (rebuilder->scans)
        rebuilder->retry_at_ms = core->now_ms + (rest_ms > MIN_REST_MS ? rest_ms : MIN_REST_MS);
    rebuilds_abandon(rebuilds);
}
