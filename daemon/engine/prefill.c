/* A prefill: every row of one rule's table, from the job's cursor on, to each of the job's routes. */
#include "engine/job.h"
#include "engine/pace.h"
#include "engine/scan.h"

static bool begin_read(void *context)
{
    return job_begin_read(context);
}

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    struct job *job = context;
    (void)row;
    for (size_t i = 0; i < job->route_count; i++)
        if (!job_emit(job, &job->routes[i], effect))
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

bool prefill_work(struct job *job, struct error *error)
{
    enum { CHUNKS_PER_SECOND = 10 };
    struct pace pace = {.per_second = job->config->prefill_rate};
    size_t most_rows = pace.per_second ? (size_t)pace.per_second / CHUNKS_PER_SECOND + 1 : SIZE_MAX;
    struct scan scan = {.plan = job->routes[0].plan};
    buf_add_slice(&scan.cursor, buf_slice(&job->input));
    bool going = job_connect(job, error);
    while (going && !scan.finished) {
        pace_wait(&pace);
        going = scan_chunk(&scan, job->sql, most_rows, &(struct sink){begin_read, emit, job}, error) && end_chunk(job, &scan);
        pace_count(&pace, scan.rows);
    }
    buf_free(&scan.cursor);
    return going;
}
