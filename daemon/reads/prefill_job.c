/* READ_PREFILL: every row of one rule, at no more than `prefill_rate`. */
#include "reads/grouper.h"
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

static bool end_chunk(struct job *job, size_t rows, struct slice cursor)
{
    job->open.ends_chunk = true;
    job->open.rows = rows;
    buf_add_slice(&job->open.cursor, cursor);
    return job_end_read(job);
}

struct grouping {
    struct grouper grouper;
    struct error *error;
};

static bool add_to_group(void *context, const struct effect *effect, const struct value *row)
{
    struct grouping *grouping = context;
    (void)row;
    return grouper_add(&grouping->grouper, effect, grouping->error);
}

static bool emit_grouped(void *context, const struct effect *effect)
{
    return emit(context, effect, NULL);
}

bool prefill_job(struct job *job, struct error *error)
{
    static const char every_row[] = "TRUE"; /* the cursor, for as long as nothing has been yielded */
    struct pace pace = {.per_second = job->config->prefill_rate};
    size_t max_rows = pace.per_second ? (size_t)pace.per_second / CHUNKS_PER_SECOND + 1 : SIZE_MAX;
    struct scan scan = {.plan = job->task->routes->plan, .spool_directory = job->config->state_dir};
    bool is_grouped = job->task->is_grouped;
    struct error spool_error = {0};
    struct grouping grouping = {.error = &spool_error};
    grouper_init(&grouping.grouper, job->config->state_dir);
    if (!is_grouped)
        buf_add_slice(&scan.cursor, buf_slice(&job->task->input));
    bool going = job_connect(job, error);
    struct sink rows =
        is_grouped ? (struct sink){NULL, add_to_group, &grouping} : (struct sink){job_begin_read, emit, job};
    struct querier querier = {scan.plan, job->sql, &rows, error};
    struct sink sink = querier_sink(&querier);
    while (going && !scan.finished) {
        pace_wait(&pace);
        going = scan_chunk(&scan, job->sql, max_rows, &sink, error) &&
                end_chunk(job, scan.rows, is_grouped ? slice_of(every_row) : buf_slice(&scan.cursor));
        pace_count(&pace, scan.rows);
    }
    if (going && is_grouped)
        going = grouper_run(&grouping.grouper, emit_grouped, job, error) && end_chunk(job, 0, slice_of(""));
    if (spool_error.text[0])
        *error = spool_error;
    grouper_free(&grouping.grouper);
    scan_free(&scan);
    return going;
}
