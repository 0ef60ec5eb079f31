/* READ_PREFILL: every row of one rule, at no more than `prefill_rate`. */
#include "reads/job.h"
#include "reads/pace.h"
#include "reads/queries.h"

enum { CHUNKS_PER_SECOND = 10 };

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    struct job *job = context;
    const struct read_task *task = job->task;
    (void)row;
    for (const struct task_route *route = task->routes; route < task->routes + task->route_count; route++)
        if (!key_is_elsewhere(route, effect->key) && !job_emit(job, route, effect))
            return false;
    return true;
}

static bool end_chunk(struct job *job, const struct scan *scan)
{
    job->open.ends_chunk = true;
    job->open.rows = scan->rows;
    buf_add_slice(&job->open.cursor, buf_slice(&scan->cursor));
    return job_end_read(job);
}

bool prefill_job(struct job *job, struct error *error)
{
    struct pace pace = {.per_second = job->config->prefill_rate};
    size_t max_rows = pace.per_second ? (size_t)pace.per_second / CHUNKS_PER_SECOND + 1 : SIZE_MAX;
    struct scan scan = {.plan = job->task->routes->plan, .spool_directory = job->config->state_dir};
    buf_add_slice(&scan.cursor, buf_slice(&job->task->input));
    bool going = job_connect(job, error);
    struct sink rows = {job_begin_read, emit, job};
    struct querier querier = {scan.plan, job->sql, &rows, error};
    struct sink sink = scan.plan->watches ? querier_sink(&querier) : rows;
    while (going && !scan.finished) {
        pace_wait(&pace);
        going = scan_chunk(&scan, job->sql, max_rows, &sink, error) && end_chunk(job, &scan);
        pace_count(&pace, scan.rows);
    }
    scan_free(&scan);
    return going;
}
