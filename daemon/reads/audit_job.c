/* READ_AUDIT: a few rows of each route, compared with its cache. */
#include "base/worker_pool.h"
#include "reads/compare.h"
#include "reads/job.h"

enum { ROWS_PER_ROUTE = 100 };

/* A route that cannot be audited sets `rejected`, and stops no other. */
bool audit_job(struct job *job, struct error *error)
{
    struct read_task *task = job->task;
    struct barrier barrier = {.config = job->config};
    for (struct task_route *route = task->routes; route < task->routes + task->route_count; route++) {
        struct error failure;
        if (work_is_cancelled() || !job_connect(job, error))
            return false;
        struct comparison comparison = {&barrier, &job->server, job->sql, route->plan, .server = route->server};
        if (compare_server(&comparison, ROWS_PER_ROUTE, &route->cursor, &failure)) {
            route->checked = comparison.tally.checked;
            route->wrong = comparison.tally.stale + comparison.tally.orphaned;
        } else {
            *error = failure;
            task->rejected = true;
            job_disconnect(job);
        }
    }
    return true;
}
