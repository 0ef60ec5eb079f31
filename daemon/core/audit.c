#include "core/audit.h"

#include <inttypes.h>

#include "base/log.h"
#include "core/routes.h"
#include "core/tasks.h"

enum { ROUTES_PER_ROUND = 40 };

static bool can_be_audited(const struct core *core, const struct route *route)
{
    const struct plan *plan = route_plan(core, route);
    return plan && !plan->approximate && route->state == ROUTE_LIVE && route->target->cache->up &&
           route->writes.queue.memory.count == 0;
}

/* Routes take turns, so that many rules do not make the audit a load. */
void audit_tick(struct core *core)
{
    struct audit *audit = &core->audit;
    int64_t interval_ms = core->config->audit_interval_ms;
    if (audit->task || interval_ms == 0 || !core_may_scan(core) || core->now_ms < audit->next_ms)
        return;
    audit->next_ms = core->now_ms + interval_ms;
    for (size_t seen = 0;
         seen < core->route_count && (!audit->task || audit->task->read.route_count < ROUTES_PER_ROUND); seen++) {
        struct route *route = core->routes[audit->next_route++ % core->route_count];
        if (!can_be_audited(core, route))
            continue;
        audit->task = audit->task ? audit->task : task_new(core, READ_AUDIT);
        task_add_route(core, audit->task, route)->cursor = route->audit_cursor;
        route->audit_cursor = (struct buf){0};
    }
    if (audit->task)
        task_start(core, audit->task);
}

/* A result is void if the table has changed meanwhile, as the plan is then not the daemon's. */
static void count(struct core *core, const struct task *task)
{
    struct audit *audit = &core->audit;
    struct audit_count *round = &audit->recent[audit->rounds++ % AUDIT_RECENT_ROUNDS];
    *round = (struct audit_count){0};
    for (size_t i = 0; i < task->read.route_count; i++) {
        const struct task_route *audited = &task->read.routes[i];
        struct route *route = task_route(core, task, i);
        if (route->epoch > task->read.epoch)
            continue;
        buf_add_slice(&route->audit_cursor, buf_slice(&audited->cursor));
        round->checked += audited->checked;
        round->consistent += audited->checked - audited->wrong;
        if (audited->wrong && core_log_due(core, &audit->log_ms))
            log_warn("the audit found %" PRIu64 " of %" PRIu64 " keys stale for %s: run stoker verify --repair, and "
                     "look for writes with sql_log_bin=0 or fills later than late_fill_window",
                     audited->wrong, audited->checked, route_label(route).text);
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

double audit_ratio(const struct audit *audit)
{
    struct audit_count sum = {0};
    for (size_t i = 0; i < AUDIT_RECENT_ROUNDS; i++) {
        sum.checked += audit->recent[i].checked;
        sum.consistent += audit->recent[i].consistent;
    }
    return sum.checked ? (double)sum.consistent / (double)sum.checked : 1;
}
