#include "engine/verify/audit.h"

#include <inttypes.h>

#include "base/log.h"
#include "reads/compare.h"

enum { ROWS_PER_ROUND = 100, ROUTES_PER_ROUND = 40 };

/* A rule that cannot be audited stops no other. */
static bool work(struct job *job, struct error *error)
{
    struct barrier barrier = {.config = job->config};
    for (struct job_route *route = job->routes; route < job->routes + job->route_count; route++) {
        struct error failure;
        if (job->thread.stopping || !job_connect(job, error))
            return false;
        struct comparison comparison = {&barrier, &job->server, job->sql, route->plan, .spot = route->spot};
        if (compare_spot(&comparison, ROWS_PER_ROUND, &route->cursor, &failure)) {
            route->checked = comparison.tally.checked;
            route->wrong = comparison.tally.stale + comparison.tally.orphaned;
            continue;
        }
        *error = failure;
        job->rejected = true;
        sql_close(job->sql);
        job->sql = NULL;
    }
    return true;
}

/* Routes take turns, so that many rules do not make the audit a load. */
static void start(struct auditor *auditor, const struct crew *crew)
{
    size_t count = crew->routes->count;
    for (size_t seen = 0; seen < count && (!auditor->job || auditor->job->route_count < ROUTES_PER_ROUND); seen++) {
        uint32_t i = (uint32_t)(auditor->next_route++ % count);
        struct route *route = &crew->routes->at[i];
        if (!crew_plan(crew, i) || crew_plan(crew, i)->approximate || route_owes_sweep(route) ||
            !crew->routes->targets[route->target].cache->up)
            continue;
        struct job *job = auditor->job = auditor->job ? auditor->job : crew_new_job(crew, work);
        crew_add_route(crew, job, i);
        job->routes[job->route_count - 1].cursor = route->audit_cursor;
        route->audit_cursor = (struct buf){0};
    }
    if (auditor->job)
        job_start(auditor->job);
}

/* A result is void if the table has changed meanwhile, as the plan is then not the daemon's. */
static void count(struct auditor *auditor, const struct crew *crew)
{
    struct audit_count *round = &auditor->recent[auditor->rounds++ % AUDIT_RECENT_ROUNDS];
    *round = (struct audit_count){0};
    for (size_t i = 0; i < auditor->job->route_count; i++) {
        struct job_route *audited = &auditor->job->routes[i];
        struct route *route = &crew->routes->at[audited->index];
        if (route->epoch > auditor->job->epoch)
            continue;
        buf_add_slice(&route->audit_cursor, buf_slice(&audited->cursor));
        round->checked += audited->checked;
        round->consistent += audited->checked - audited->wrong;
        if (audited->wrong && log_due(&auditor->log_ms))
            log_warn("the audit found %" PRIu64 " of %" PRIu64 " keys stale for %s: run stoker verify --repair, and "
                     "look for writes with sql_log_bin=0 or fills later than fill_window",
                     audited->wrong, audited->checked, routes_name(crew->routes, audited->index).text);
    }
    auditor->total.checked += round->checked;
    auditor->total.consistent += round->consistent;
}

void auditor_cancel(struct auditor *auditor)
{
    job_free(auditor->job);
    auditor->job = NULL;
}

void auditor_tend(struct auditor *auditor, const struct crew *crew, int64_t now_ms)
{
    int64_t interval_ms = crew->config->audit_interval_ms;
    if (auditor->job && job_finished(auditor->job)) {
        if (auditor->job->succeeded)
            count(auditor, crew);
        if ((!auditor->job->succeeded || auditor->job->rejected) && log_due(&auditor->log_ms))
            log_warn("an audit failed: %s", auditor->job->error.text);
        auditor_cancel(auditor);
    }
    if (auditor->job || interval_ms == 0 || !crew->may_start || now_ms < auditor->next_ms)
        return;
    auditor->next_ms = now_ms + interval_ms;
    start(auditor, crew);
}

double auditor_ratio(const struct auditor *auditor)
{
    struct audit_count sum = {0};
    for (size_t i = 0; i < AUDIT_RECENT_ROUNDS; i++) {
        sum.checked += auditor->recent[i].checked;
        sum.consistent += auditor->recent[i].consistent;
    }
    return sum.checked ? (double)sum.consistent / (double)sum.checked : 1;
}
