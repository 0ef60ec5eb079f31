#include "core/prefills.h"

#include <inttypes.h>

#include "base/log.h"
#include "core/grouped_prefill.h"
#include "core/passes.h"
#include "core/prefill_size.h"
#include "core/routes.h"
#include "core/sweeps.h"
#include "core/tasks.h"
#include "core/writes.h"

void prefill_request(struct route *route)
{
    if (route_is_prefilled(route))
        route->prefill.is_pending = route->prefill.is_urgent = true;
    route->prefill.was_dropped = false;
}

void prefill_reset(struct route *route)
{
    struct prefill *prefill = &route->prefill;
    prefill->was_dropped = prefill->was_dropped || prefill->is_pending || prefill->has_begun;
    prefill->is_pending = prefill->has_begun = false;
    prefill->cursor.size = 0;
    route_set_problem(&route->prefill_problem, NULL);
    backoff_reset(&prefill->backoff);
}

struct prefill_status prefill_status(const struct core *core, const struct route *route)
{
    const struct prefill *prefill = &route->prefill;
    const struct plan *plan = route_plan(core, route);
    bool is_about_to_be_pending = prefill->was_dropped && plan && route_is_prefilled(route);
    struct prefill_status status = {
        .is_pending = prefill->is_pending || is_about_to_be_pending,
        .has_begun = prefill->has_begun,
        .is_urgent = prefill->is_urgent || is_about_to_be_pending,
        .rows = prefill->rows,
        .rows_per_second = prefill->rows * 1000 / (uint64_t)(prefill->took_ms + 1),
        .estimated_rows = plan ? plan->table->estimated_rows : 0,
    };
    if (prefill->has_begun && status.rows_per_second && status.estimated_rows > prefill->rows)
        status.seconds_left = (status.estimated_rows - prefill->rows) / status.rows_per_second;
    return status;
}

static void plan_run(struct core *core, struct route *route)
{
    struct prefill *prefill = &route->prefill;
    int64_t refresh_ms = route->rule->config->refresh_ms;
    if (refresh_ms && !prefill->refresh_at_ms)
        prefill->refresh_at_ms = core->now_ms + refresh_ms;
    if (refresh_ms && core->now_ms >= prefill->refresh_at_ms && !prefill->has_begun && route->state == ROUTE_LIVE)
        prefill->is_pending = true;
    if (!route_plan(core, route)) {
        prefill_reset(route);
        prefill->since_ms = NOT_STALE;
    } else if (prefill->was_dropped && route->state == ROUTE_LIVE) {
        prefill_request(route);
    }
}

static bool is_due(const struct core *core, const struct route *route)
{
    const struct prefill *prefill = &route->prefill;
    if (core->now_ms < core->sweeps_from_ms && route->target->can->outlives_daemon)
        return false; /* a delete from the last daemon could land after the value */
    return (prefill->is_pending || prefill->has_begun) && route_plan(core, route) && route->state != ROUTE_HELD &&
           route->claim.state == CLAIM_GRANTED && route->target->cache->up &&
           backoff_is_due(&prefill->backoff, core->now_ms) &&
           !(route_has_structures(route) && grouped_prefill_awaits_resync(route));
}

static void count_from_zero(const struct core *core, struct route *route)
{
    route->prefill.rows = route->prefill.unlogged_ticket = 0;
    route->prefill.began_ms = core->now_ms;
    prefill_size_begin(route);
}

static void begin(struct core *core, struct route *route)
{
    struct prefill *prefill = &route->prefill;
    if (!prefill->has_begun || !prefill->began_ms) {
        log_info("prefill of %s %s", route_label(route).text, prefill->has_begun ? "resumes" : "begins");
        count_from_zero(core, route);
    }
    prefill->is_pending = prefill->is_pending && prefill->has_begun;
    prefill->has_begun = true;
    route->unsent = core->timeline.sequence; /* the scan misses rows that are not visible yet */
}

/* The rule's other routes come along if they stand at the same row. */
static void start(struct core *core, const struct route *leader)
{
    const struct rule_state *rule = &core->rules[leader->rule->index];
    struct task *task = core->prefill = task_new(core, READ_PREFILL);
    buf_add_slice(&task->read.input, buf_slice(&leader->prefill.cursor));
    task->read.is_grouped = true;
    FOR_ROUTES_OF (route, core, rule)
        task->read.is_grouped = task->read.is_grouped && grouped_prefill_is_possible(core, route);
    FOR_ROUTES_OF (route, core, rule) {
        if (is_due(core, route) && slice_equal(buf_slice(&route->prefill.cursor), buf_slice(&task->read.input))) {
            begin(core, route);
            task_add_route(core, task, route);
            if (task->read.is_grouped)
                grouped_prefill_begin(core, route);
        }
    }
    core->prefill_turn = rule->end_route;
    core->prefill_log_ms = 0;
    core_log_due(core, &core->prefill_log_ms);
    task_start(core, task);
}

/* A route stops wanting the run when its cache restarts or its table changes. */
static bool is_wanted(const struct core *core, const struct task *task)
{
    for (size_t i = 0; i < task->read.route_count; i++) {
        const struct route *route = task_route(core, task, i);
        if (!route->prefill.has_begun ||
            (task->read.is_grouped && (route->prefill.grouped.has_overflowed || grouped_prefill_awaits_resync(route))))
            return false;
    }
    return true;
}

/* A cache that is down would hold up this run for the other caches, and with it every other rule's prefill. */
static bool has_cache_down(const struct core *core, const struct task *task)
{
    for (size_t i = 0; i < task->read.route_count; i++)
        if (!cache_is_alive(task_route(core, task, i)->target->cache))
            return true;
    return false;
}

static void log_done(struct route *route)
{
    route->prefill.unlogged_ticket = 0;
    log_info("prefill of %s is done: %" PRIu64 " rows in %.3f s", route_label(route).text, route->prefill.rows,
             (double)route->prefill.took_ms / 1000);
}

/* None starts during a replay: the ledger does not yet shield the newer values that the last run sent. */
void prefills_tick(struct core *core)
{
    if (core->prefill && (!is_wanted(core, core->prefill) || has_cache_down(core, core->prefill)))
        task_cancel(core, core->prefill);
    for (size_t i = 0, first = core->prefill_turn; core_may_scan(core) && i < core->route_count; i++) {
        struct route *route = core->routes[(first + i) % core->route_count];
        if (!route_is_prefilled(route))
            continue;
        if (route->prefill.unlogged_ticket && writes_done(route, route->prefill.unlogged_ticket)) {
            route->prefill.took_ms = core->now_ms - route->prefill.began_ms;
            log_done(route);
        }
        plan_run(core, route);
        if (!core->prefill && !timeline_is_replaying(&core->timeline) && is_due(core, route))
            start(core, route);
    }
}

static void end_run(struct core *core, struct route *route)
{
    struct prefill *prefill = &route->prefill;
    grouped_prefill_flush(core, route);
    prefill->grouped.has_overflowed = false;
    if (prefill->is_urgent)
        route_note_repaired(route);
    prefill->has_begun = false;
    prefill->is_urgent = prefill->is_urgent && prefill->is_pending;
    prefill->since_ms = prefill->is_pending ? prefill->since_ms : NOT_STALE;
    prefill->refresh_at_ms = 0;
    if (route_has_structures(route) && !writes_done(route, route->writes.issued))
        prefill->unlogged_ticket = route->writes.issued;
    else
        log_done(route);
    prefill_size_end(core, route);
}

bool prefill_yield_to_sweep(struct core *core, struct route *route)
{
    if (!route_is_prefilled(route) || !route_plan(core, route) || route->prefill.has_begun)
        return false;
    route->prefill.is_pending = route->prefill.was_dropped = false;
    count_from_zero(core, route);
    route->unsent = core->timeline.sequence;
    return true;
}

/* A run that was asked for meanwhile starts at the first row, so it needs no cursor. */
void prefill_take_over(struct core *core, struct route *route, uint64_t rows, struct slice cursor)
{
    struct prefill *prefill = &route->prefill;
    if (prefill->is_pending || prefill->has_begun) {
        prefill->is_urgent = true;
        return;
    }
    prefill->rows = rows;
    prefill->took_ms = core->now_ms - prefill->began_ms;
    buf_add_slice(&prefill->cursor, cursor);
    prefill->has_begun = prefill->is_urgent = true;
    if (cursor.size == 0)
        end_run(core, route);
}

static void note_chunk(struct core *core, struct route *route, const struct read_batch *batch, bool logs)
{
    struct prefill *prefill = &route->prefill;
    prefill->rows += batch->rows;
    prefill->took_ms = core->now_ms - prefill->began_ms;
    prefill->cursor.size = 0;
    buf_add_slice(&prefill->cursor, buf_slice(&batch->cursor));
    backoff_reset(&prefill->backoff);
    route_set_problem(&route->prefill_problem, NULL);
    struct prefill_status status = prefill_status(core, route);
    if (prefill->cursor.size == 0) {
        end_run(core, route);
    } else if (logs) {
        log_info("prefill of %s: %" PRIu64 " rows, %" PRIu64 " a second, about %" PRIu64 " s left",
                 route_label(route).text, status.rows, status.rows_per_second, status.seconds_left);
    }
}

static void fail(struct core *core, const struct task *task, const char *why)
{
    for (size_t i = 0; i < task->read.route_count; i++)
        route_fail(core, task_route(core, task, i), READ_PREFILL, why);
}

/* A run that ends early goes on later from its last whole chunk. */
void prefills_take_results(struct core *core, struct task *task, const struct read_batch *batch)
{
    bool is_late = passes_read_is_late(core, batch->began_ms);
    if (is_late && is_wanted(core, task))
        fail(core, task, "a chunk took so long to read and send that it is out of date");
    if (is_late || !is_wanted(core, task)) {
        task_cancel(core, task);
        return;
    }
    struct batch_context context = {task, .began_ms = batch->began_ms};
    struct route_id id;
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->results); read_result_next(&rest, &id, &effect);) {
        struct route *route = core->routes[id.index];
        context.since_ms = route->prefill.since_ms;
        route->prefill.size.bytes_so_far += prefill_bytes(&effect);
        if (task->read.is_grouped) {
            grouped_prefill_add(core, route, &effect);
            continue;
        }
        if (effect.op == EFFECT_SET && route_has_structures(route))
            effect.op = EFFECT_REPLACE; /* which is sent as a CACHE_FILL */
        passes_send_read(core, &context, route, &effect);
    }
    bool logs = batch->ends_chunk && core_log_due(core, &core->prefill_log_ms);
    for (size_t i = 0; batch->ends_chunk && i < task->read.route_count; i++)
        note_chunk(core, task_route(core, task, i), batch, logs);
}

void prefills_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    core->prefill = NULL;
    if (!was_cancelled && is_wanted(core, task)) /* with rows left, so it failed */
        fail(core, task, task->read.error.text);
    for (size_t i = 0; i < task->read.route_count; i++)
        grouped_prefill_end(task_route(core, task, i));
}
