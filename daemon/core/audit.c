#include "core/audit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "core/causes.h"
#include "core/census.h"
#include "core/pass_logs.h"
#include "core/passes.h"
#include "core/tasks.h"
#include "core/warmup.h"
#include "core/writes.h"

enum { ROUTES_PER_ROUND = 40, KEYS_PER_ROUTE = 100 };

static bool has_known_values(const struct core *core, const struct route *route)
{
    const struct plan *plan = route_plan(core, route);
    return plan && !plan->approximate;
}

/* A delete rule's key needs a row only if it names one, and if every change of that row deletes it. */
bool audit_takes_keys(const struct core *core, const struct route *route)
{
    const struct plan *plan = route_key_plan(core, route);
    if (!plan || route->state != ROUTE_LIVE || route->is_hidden)
        return false;
    if (route_only_deletes(route))
        return plan_has_key_for_each_row(plan) && !plan->where && plan->events == ALL_ROW_EVENTS;
    return has_known_values(core, route) && plan->reversible && plan->text_field_count <= 1;
}

static bool is_at_rest(const struct route *route)
{
    return route->state == ROUTE_LIVE && route->target->cache->up && route->writes.queue.memory.count == 0;
}

static void hand_over_keys(const struct core *core, struct route *route, struct task_route *audited)
{
    struct slice rest = buf_slice(&route->audit_keys), key;
    for (size_t count = 0; count < KEYS_PER_ROUTE && tuple_next(&rest, &key); count++) {
        uint64_t mark = route_only_deletes(route) ? causes_recall_mark(core, route, key) : 0;
        tuple_add(&audited->keys, key);
        if (mark)
            buf_add(&audited->audit.marks, &mark, sizeof mark);
    }
    buf_consume(&route->audit_keys, audited->keys.size);
}

static void add_route(struct core *core, struct route *route)
{
    struct audit *audit = &core->audit;
    bool has_rows = has_known_values(core, route);
    route->audited_keys =
        route->audit_keys.size > 0 && audit_takes_keys(core, route) && !(has_rows && route->audited_keys);
    if (!has_rows && !route->audited_keys)
        return;
    audit->task = audit->task ? audit->task : task_new(core, READ_AUDIT);
    struct task_route *audited = task_add_route(core, audit->task, route);
    audited->cursor = route->audit_cursor;
    route->audit_cursor = (struct buf){0};
    if (route->audited_keys)
        hand_over_keys(core, route, audited);
}

/* A round with nothing to check counts too, so that old findings leave the ratio. */
static struct audit_count *open_round(struct audit *audit)
{
    struct audit_count *round = &audit->recent[audit->rounds++ % AUDIT_RECENT_ROUNDS];
    *round = (struct audit_count){0};
    return round;
}

/* Routes take turns, so that many rules do not make the audit a load. */
void audit_tick(struct core *core)
{
    struct audit *audit = &core->audit;
    int64_t interval_ms = core->config->audit_interval_ms;
    if (!audit->next_ms) /* a start has enough to do, and its keys may be behind */
        audit->next_ms = core->now_ms + interval_ms;
    if (audit->task || interval_ms == 0 || !core_may_scan(core) || core->now_ms < audit->next_ms)
        return;
    audit->began_ms = core->now_ms;
    audit->next_ms = core->now_ms + interval_ms;
    census_tick(core);
    for (size_t seen = 0;
         seen < core->route_count && (!audit->task || audit->task->read.route_count < ROUTES_PER_ROUND); seen++) {
        struct route *route = core->routes[audit->next_route++ % core->route_count];
        if (is_at_rest(route))
            add_route(core, route);
    }
    if (audit->task)
        task_start(core, audit->task);
    else
        open_round(audit);
}

/* Such a route may have wrong keys, which are not counted. Nor are its right ones, which would skew the ratio. */
static bool awaits_resync(const struct route *route)
{
    return route->state != ROUTE_LIVE || route->resync.repeat_at_ms;
}

static bool awaits_pass(const struct core *core, const struct route *route, struct slice key)
{
    return passes_ledger_has(core, route, key) || pass_logs_have(core, route, key);
}

/* The audit's own reading is never stored, as it may be old by now. A delete is right whatever has happened since. */
static void repair(struct core *core, struct route *route, struct slice key, struct slice tuple, bool has_value)
{
    struct effect effect = {EFFECT_REREAD, {route->rule->index}, .key = key, .value = tuple};
    writes_delete(core, route, &effect, NOT_STALE);
    if (has_value && warmup_is_possible(route))
        warmup_add(core, route, &effect, true);
}

struct findings {
    uint64_t checked, wrong, orphans;
    unsigned causes;
};

static bool trusts_watch(const struct plan *plan)
{
    for (size_t i = 0; plan && i < plan->watch_count; i++)
        if (plan->watches[i]->watch->written)
            return true;
    return false;
}

static void report(struct core *core, const struct task *task, const struct route *route, struct findings found)
{
    struct buf text = {0};
    if (found.causes & CAUSE_LATE_FILL && task->read.replicas > core->config->reader_count)
        found.causes |= CAUSE_READER;
    if (found.causes & CAUSE_UNLOGGED && trusts_watch(route_plan(core, route)))
        found.causes |= CAUSE_WATCH;
    buf_printf(&text, "the audit found %" PRIu64 " of %" PRIu64 " keys stale for %s", found.wrong, found.checked,
               route_label(route).text);
    if (found.orphans)
        buf_printf(&text, ", %" PRIu64 " of them with no row", found.orphans);
    buf_add_text(&text, ", and repaired them; the likely cause is ");
    causes_describe(found.causes, &text);
    if (core_log_due(core, &core->audit.log_ms))
        log_warn("%s", buf_text(&text));
    route_set_problem(&core->audit.finding, buf_text(&text));
    buf_free(&text);
}

static struct findings take_sightings(struct core *core, struct route *route, struct slice sightings)
{
    struct findings found = {0};
    struct sighting sighting;
    for (struct slice key, tuple; sighting_next(&sightings, &key, &tuple, &sighting);) {
        bool is_wrong = sighting.verdict != SIGHTED_RIGHT, has_value = !route_only_deletes(route) && sighting.expected;
        core->totals.audit_rowless += sighting.verdict == SIGHTED_ROWLESS;
        if (sighting.verdict == SIGHTED_ROWLESS || awaits_resync(route) || (is_wrong && awaits_pass(core, route, key)))
            continue;
        found.checked++;
        found.causes |= causes_note_sighting(core, route, key, &sighting);
        if (!is_wrong)
            continue;
        found.wrong++;
        found.orphans += sighting.verdict == SIGHTED_WRONG && !has_value;
        repair(core, route, key, tuple, has_value);
    }
    return found;
}

/* A result is void if the table has changed meanwhile, as the plan is then not the daemon's. */
static void count(struct core *core, const struct task *task)
{
    struct audit_count *round = open_round(&core->audit);
    for (size_t i = 0; i < task->read.route_count; i++) {
        const struct task_route *audited = &task->read.routes[i];
        struct route *route = task_route(core, task, i);
        if (!route->rule || route->epoch > task->read.epoch)
            continue;
        buf_add_slice(&route->audit_cursor, buf_slice(&audited->cursor));
        struct findings found = take_sightings(core, route, buf_slice(&audited->audit.sightings));
        round->checked += found.checked;
        round->consistent += found.checked - found.wrong;
        if (found.wrong)
            report(core, task, route, found);
    }
    core->totals.audit_checked += round->checked;
    core->totals.audit_consistent += round->consistent;
}

void audit_task_ended(struct core *core, struct task *task, bool was_cancelled)
{
    core->audit.task = NULL;
    if (was_cancelled)
        return;
    if (task->read.succeeded)
        count(core, task);
    if ((!task->read.succeeded || task->read.rejected) && core_log_due(core, &core->audit.log_ms))
        log_warn("an audit failed: %s", task->read.error.text);
}

void audit_free(struct audit *audit)
{
    free(audit->finding);
    free(audit->memories);
}

double audit_ratio(const struct audit *audit)
{
    struct audit_count sum = {0};
    for (size_t i = 0; i < AUDIT_RECENT_ROUNDS; i++) {
        sum.checked += audit->recent[i].checked;
        sum.consistent += audit->recent[i].consistent;
    }
    return sum.checked ? (double)sum.consistent / (double)sum.checked : 1;
}
