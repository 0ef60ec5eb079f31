#include "core/resyncs.h"

#include "base/log.h"
#include "core/passes.h"
#include "core/prefills.h"
#include "core/routes.h"
#include "core/tasks.h"
#include "core/vouched.h"
#include "core/writes.h"
#include "store/store.h"

enum { MAX_CAUSES_LOGGED = 8 };

#define NO_NEED ((struct resync_need){.since_ms = NOT_STALE})

static bool is_pending(const struct resync *resync)
{
    return resync->first || resync->is_deferred;
}

static void add_need(struct resync_need *need, struct resync_need more)
{
    *need = (struct resync_need){need->is_real || more.is_real,
                                 need->repeats || more.repeats,
                                 need->deletes_first || more.deletes_first,
                                 earlier(need->since_ms, more.since_ms),
                                 need->changes_values || more.changes_values,
                                 need->empties || more.empties};
}

/* Keeps the cause, and returns whether it is worth a line in the log. */
static bool note_cause(struct resync *resync, const struct resync_cause *cause, bool is_first)
{
    if (!is_first && (resync->causes_logged >= MAX_CAUSES_LOGGED ||
                      (resync->cause.reason == cause->reason && strcmp(resync->cause.detail, cause->detail) == 0)))
        return false;
    resync->causes_logged++;
    resync->cause = *cause;
    resync->has_cause = true;
    return true;
}

static void note_outbox_gap(struct core *core, struct route *route, const struct resync_cause *cause)
{
    route->outbox_doubts++;
    if (core_log_due(core, &route->failure_log_ms))
        route->resync.causes_logged = 0;
    if (note_cause(&route->resync, cause, route->resync.causes_logged == 0))
        log_error("%s may have lost entries, which nothing can rebuild, after %s", route_label(route).text,
                  resync_cause_text(cause));
}

/* Adds the cause to what the pending resync has to do, and logs it. The caller says when the sweep may start. */
static void add_to_pending(struct core *core, struct route *route, const struct resync_cause *cause, int64_t since_ms)
{
    const struct resync_reason_info *reason = &RESYNC_REASONS[cause->reason];
    struct resync *resync = &route->resync;
    bool is_first = !resync->pending.is_real;
    bool changes_values = cause->reason == RESYNC_LATE_PASS ? resync->repeat_changes_values : !reason->keeps_values;
    route->has_gap = route->has_gap || reason->loses_rows;
    if (is_first || (changes_values && !resync->pending.changes_values))
        resync->request_ticket = core_next_ticket(core);
    add_need(&resync->pending,
             (struct resync_need){cause->reason != RESYNC_LATE_PASS, reason->repeats, cause->reason == RESYNC_LOOKUP,
                                  reason->is_lag ? since_ms : NOT_STALE, changes_values, reason->empties});
    core->totals.resyncs[cause->reason] += is_first;
    if (note_cause(resync, cause, is_first))
        log_info("resync of %s: %s", route_label(route).text, resync_cause_text(cause));
    if (route->state == ROUTE_LIVE || route->state == ROUTE_GONE)
        route_move(route, ROUTE_RESYNC_PENDING, reason->text);
}

static void add_cause(const struct core *core, struct resync *resync)
{
    resync->latest = resync->last = core->timeline.sequence;
    resync->first = resync->first ? resync->first : resync->last;
}

static void end_deferral(const struct core *core, struct resync *resync)
{
    if (resync->is_deferred && !offset_before(core->timeline.position.at, resync->until)) {
        resync->is_deferred = false;
        add_cause(core, resync);
    }
}

/*
 * A run that crashed may have followed this cascade after its last checkpoint, and deleted the key of a row that was no
 * child. If a power cut has lost the cascade's record too, only a prefill brings that key back.
 */
static void refill_false_children(const struct core *core, struct route *route, enum resync_reason reason)
{
    if (reason == RESYNC_CASCADED_DELETE && position_is_known(&core->progress.crashed_at) && route_is_prefilled(route))
        route->prefill.is_pending = true;
}

void resync_request(struct core *core, struct route *route, const struct resync_cause *cause, int64_t since_ms)
{
    if (route_is_outbox(route)) {
        note_outbox_gap(core, route, cause);
        return;
    }
    add_to_pending(core, route, cause, since_ms);
    refill_false_children(core, route, cause->reason);
    if (!route->resync.is_deferred)
        add_cause(core, &route->resync);
}

void resync_request_for(struct core *core, struct route *route, enum resync_reason reason)
{
    resync_request(core, route, &(struct resync_cause){.reason = reason}, core_since_ms(core));
}

/* The routes among which those of a request lie. */
static struct rule_state scope_of(const struct core *core, struct rule_id rule)
{
    return rule.index == EVERY_RULE.index ? (struct rule_state){.end_route = (uint32_t)core->route_count}
                                          : core->rules[rule.index];
}

void resync_request_since(struct core *core, const struct resync_request *request, int64_t since_ms)
{
    struct rule_state scope = scope_of(core, request->rule);
    FOR_ROUTES_OF (route, core, &scope)
        if (route->rule)
            resync_request(core, route, &request->cause, earlier(since_ms, core_since_ms(core)));
}

/* A cause that is found before the first attach, such as a purged binlog, may be as old as the checkpoint. */
void core_resync(struct core *core, const struct resync_request *request)
{
    if (!core->timeline.caught_up_ms && position_is_known(&core->timeline.position))
        timeline_note_timestamp(&core->timeline, core->timeline.position.timestamp, core->now_ms, core->unix_ms);
    resync_request_since(core, request, NOT_STALE);
}

void resync_postpone(struct route *route, struct binlog_offset until)
{
    struct resync *resync = &route->resync;
    if (!route_needs_resync(route))
        return;
    add_need(&resync->pending, resync->running);
    resync->first = resync->last = 0;
    resync->is_deferred = true;
    resync->until = until;
}

/* A definition that merely differs needs no resync of its own beside a pending one. */
void core_resync_from(struct core *core, const struct resync_request *request, struct binlog_offset until)
{
    struct rule_state scope = scope_of(core, request->rule);
    FOR_ROUTES_OF (route, core, &scope) {
        if (!route_can_resync(route))
            continue;
        if (request->cause.reason == RESYNC_DEFINITION && route_needs_resync(route)) {
            route->resync.pending.changes_values = true;
            resync_postpone(route, until);
            continue;
        }
        add_to_pending(core, route, &request->cause, core_since_ms(core));
        end_deferral(core, &route->resync); /* or a table that keeps changing would never be swept */
        route->resync.is_deferred = true;
        route->resync.until = until;
    }
}

void core_postpone_resyncs(struct core *core, struct binlog_offset until)
{
    FOR_EACH_ROUTE (route, core)
        resync_postpone(route, until);
}

/*
 * A new repeat usually replaces the planned one, and so puts it off. But one that only seeks orphans runs after a
 * planned one that rewrites values: a stream of cascades could otherwise put that off for ever.
 */
static void plan_repeat(const struct core *core, struct route *route, bool changes_values)
{
    struct resync *resync = &route->resync;
    if (!late_pass_delay_ms(core->config) || route_is_outbox(route) || !route_has_late_fills(route))
        return;
    if (resync->repeat_at_ms && resync->repeat_changes_values && !changes_values) {
        resync->repeats_again = true;
        return;
    }
    resync->repeat_at_ms = core->now_ms + late_pass_delay_ms(core->config);
    resync->repeat_changes_values = changes_values;
}

void resync_plan_repeat(struct core *core, struct route *route)
{
    resync_plan_repeat_for(core, route, RESYNC_OTHER);
}

void resync_plan_repeat_for(struct core *core, struct route *route, enum resync_reason reason)
{
    vouched_forget(core, route);
    plan_repeat(core, route, !RESYNC_REASONS[reason].keeps_values);
}

/* A late pass may have deleted a key just before the crash. A repeat sees only cached keys, so this prefills too. */
void core_recover_resync(struct core *core, struct rule_id rule)
{
    FOR_ROUTES_OF (route, core, &core->rules[rule.index]) {
        resync_plan_repeat(core, route);
        route->prefill.is_pending |= route_is_prefilled(route);
    }
}

bool resync_keeps_values(const struct route *route)
{
    const struct resync *resync = &route->resync;
    return !resync->pending.changes_values && !resync->running.changes_values &&
           !(resync->repeat_at_ms && resync->repeat_changes_values) && !resync->again_changes_values;
}

bool resync_needs_repeat(const struct route *route)
{
    const struct resync *resync = &route->resync;
    return resync->repeat_at_ms || resync->pending.repeats || resync->running.repeats ||
           (!route_needs_resync(route) && (route->state == ROUTE_RESYNC_PENDING || route->state == ROUTE_SWEEPING));
}

void resync_release_hold(struct core *core, struct route *route)
{
    route_move(route, ROUTE_RESYNC_PENDING, "the end of its hold");
    route->resync.first = 0;
    route->resync.pending.is_real = route->resync.pending.changes_values = true;
    if (!route->resync.is_deferred)
        add_cause(core, &route->resync);
}

void resync_forget(struct core *core, struct route *route)
{
    task_cancel(core, route->resync.sweep);
    vouched_forget(core, route);
    route->resync = (struct resync){.pending = NO_NEED, .running = NO_NEED};
    route_set_problem(&route->sweep_problem, NULL);
}

void core_note_outbox_gap(struct core *core, const char *cause)
{
    FOR_EACH_ROUTE (route, core) {
        if (!route_is_outbox(route) || route->has_gap)
            continue;
        route->has_gap = true;
        log_error("%s has lost any entries that stoker could not read, and nothing can rebuild them; stoker is "
                  "unhealthy until that cache is flushed. The cause: %s",
                  route_label(route).text, cause);
    }
}

void resync_replaced_target(struct core *core, const struct target *target, struct resync_cause cause, bool is_empty)
{
    FOR_EACH_ROUTE (route, core) {
        if (route->target != target)
            continue;
        route->has_gap = !is_empty && route_is_outbox(route);
        if (route->has_gap)
            log_error("%s may hold older values, as the server has restarted or failed over; stoker is unhealthy until "
                      "that cache is flushed",
                      route_label(route).text);
        if (route_can_resync(route)) {
            prefill_reset(route);
            resync_request(core, route, &cause, is_empty ? NOT_STALE : core->now_ms);
        }
    }
}

/* The former holder may write until its lease ends, so no sweep of a cache that it could reach starts before that. */
void core_take_over(struct core *core, int64_t lease_ms)
{
    if (core->sweeps_from_ms < core->now_ms + lease_ms)
        core->sweeps_from_ms = core->now_ms + lease_ms;
    FOR_EACH_ROUTE (route, core)
        if (route->target->can->outlives_daemon && route_stores_rows(route))
            resync_request_for(core, route, RESYNC_TAKEOVER);
}

/* A retired route waits for all the routes of its server: after a change of a key's type, another wrote its keys. */
static uint64_t released_for(const struct core *core, const struct route *route)
{
    uint64_t sequence = passes_released(core, route);
    for (size_t i = 0; !route->rule && i < core->route_count; i++)
        if (core->routes[i]->target == route->target && passes_released(core, core->routes[i]) < sequence)
            sequence = passes_released(core, core->routes[i]);
    return sequence;
}

static bool is_acknowledged_for(const struct core *core, const struct route *route, uint64_t ticket)
{
    for (size_t i = 0; !route->rule && i < core->route_count; i++)
        if (core->routes[i]->target == route->target && !writes_done(core->routes[i], ticket))
            return false;
    return writes_done(route, ticket);
}

static void begin_repeat(struct core *core, struct route *route)
{
    struct resync *resync = &route->resync;
    add_to_pending(core, route, &(struct resync_cause){.reason = RESYNC_LATE_PASS}, NOT_STALE);
    resync->repeat_at_ms = 0;
    if (resync->repeats_again)
        plan_repeat(core, route, resync->again_changes_values);
    resync->repeats_again = resync->again_changes_values = false;
    resync->first = resync->last = 1; /* its cause was clean long ago */
}

/* A repeat that is running gives way to a real resync. */
bool resync_tick(struct core *core, struct route *route)
{
    struct resync *resync = &route->resync;
    if (resync->repeat_at_ms && core->now_ms >= resync->repeat_at_ms &&
        (route->state == ROUTE_LIVE || route->state == ROUTE_GONE))
        begin_repeat(core, route);
    end_deferral(core, resync);
    if (!resync->first || route->state == ROUTE_HELD || !route->pattern)
        return false;
    if (resync->clean_sequence < resync->first) {
        resync->clean_sequence = released_for(core, route);
        resync->clean_ticket = core->last_ticket;
        resync->clean_since_ms = timeline_since_ms_after(&core->timeline, resync->clean_sequence);
    }
    if (resync->clean_sequence < resync->first || !is_acknowledged_for(core, route, resync->clean_ticket))
        return false;
    if (route->state == ROUTE_SWEEPING && resync->pending.is_real && !resync->running.is_real)
        task_cancel(core, resync->sweep);
    return route->state == ROUTE_RESYNC_PENDING && backoff_is_due(&resync->backoff, core->now_ms);
}

void resync_begin(struct core *core, struct route *route, struct task *sweep)
{
    struct resync *resync = &route->resync;
    route_move(route, ROUTE_SWEEPING, "its sweep");
    if (route->rule && route->rule->config->read_through) /* no listing shows them */
        store_forget_blanks(route->target->cache->store);
    resync->first = resync->last = resync->last > resync->clean_sequence ? resync->last : 0;
    resync->running = resync->pending;
    resync->sweep = sweep;
    resync->deleted = resync->rewritten = resync->causes_logged = 0;
    if (!is_pending(resync))
        resync->pending = NO_NEED;
    else if (resync->pending.since_ms < resync->clean_since_ms)
        resync->pending.since_ms = resync->clean_since_ms;
    if (resync->running.is_real)
        vouched_forget(core, route);
    if (resync->running.repeats)
        plan_repeat(core, route, resync->running.changes_values);
}

void resync_end(struct route *route, bool succeeded)
{
    struct resync *resync = &route->resync;
    if (!succeeded) {
        /* After a redefinition, the sweep that is to follow anyway answers these causes too. */
        bool is_outdated = route->epoch > resync->sweep->read.epoch;
        add_need(&resync->pending, resync->running);
        if (!is_outdated || !is_pending(resync)) {
            resync->first = 1; /* its cause was clean */
            resync->last = resync->last ? resync->last : 1;
        }
    }
    resync->running = NO_NEED;
    resync->sweep = NULL;
    route_move(route,
               is_pending(resync) ? ROUTE_RESYNC_PENDING
               : route->rule      ? ROUTE_LIVE
                                  : ROUTE_GONE,
               "the end of its sweep");
}
