#include "engine/jobs/prefill.h"

#include <inttypes.h>

#include "base/log.h"
#include "core/overflow.h"
#include "reads/pace.h"
#include "reads/queries.h"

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

static bool work(struct job *job, struct error *error)
{
    enum { CHUNKS_PER_SECOND = 10 };
    struct pace pace = {.per_second = job->config->prefill_rate};
    size_t most_rows = pace.per_second ? (size_t)pace.per_second / CHUNKS_PER_SECOND + 1 : SIZE_MAX;
    struct scan scan = {.plan = job->routes[0].plan, .spool_directory = job->config->state_dir};
    buf_add_slice(&scan.cursor, buf_slice(&job->input));
    bool going = job_connect(job, error);
    struct sink rows = {begin_read, emit, job};
    struct querier querier = {scan.plan, job->sql, &rows, error};
    struct sink sink = scan.plan->watches ? querier_sink(&querier) : rows;
    while (going && !scan.finished) {
        pace_wait(&pace);
        going = scan_chunk(&scan, job->sql, most_rows, &sink, error) && end_chunk(job, &scan);
        pace_count(&pace, scan.rows);
    }
    scan_free(&scan);
    return going;
}

struct prefill_progress prefill_progress(const struct crew *crew, uint32_t route)
{
    const struct prefill_debt *debt = &crew->routes->at[route].prefill;
    const struct plan *plan = crew_plan(crew, route);
    struct prefill_progress progress = {.rows = debt->rows};
    progress.rows_per_second = debt->rows * 1000 / (uint64_t)(debt->took_ms + 1);
    if (plan && debt->begun && progress.rows_per_second && plan->table->estimated_rows > debt->rows)
        progress.seconds_left = (plan->table->estimated_rows - debt->rows) / progress.rows_per_second;
    return progress;
}

static bool is_due(const struct crew *crew, uint32_t index, int64_t now_ms)
{
    struct route *route = &crew->routes->at[index];
    struct prefill_debt *debt = &route->prefill;
    int64_t refresh_ms = route->rule ? route->rule->config->refresh_ms : 0;
    if (refresh_ms && !debt->refresh_at_ms)
        debt->refresh_at_ms = now_ms + refresh_ms;
    if (refresh_ms && now_ms >= debt->refresh_at_ms && !debt->begun && !route_owes_sweep(route))
        debt->owed = true;
    if (!crew_plan(crew, index))
        route_reset_prefill(route); /* when the rule can store again, that owes it a resync */
    return (debt->owed || debt->begun) && crew->routes->targets[route->target].cache->up;
}

static void begin(const struct crew *crew, uint32_t index, int64_t now_ms)
{
    struct prefill_debt *debt = &crew->routes->at[index].prefill;
    if (!debt->begun || !debt->began_ms) {
        log_info("prefill of %s %s", routes_name(crew->routes, index).text, debt->begun ? "resumes" : "begins");
        debt->rows = 0;
        debt->began_ms = now_ms;
        overflow_begin(crew->routes, index);
    }
    debt->owed = debt->owed && debt->begun;
    debt->begun = true;
}

/* The rule's other routes come along if they stand at the same row. */
static void start(struct prefiller *prefiller, const struct crew *crew, uint32_t leader, int64_t now_ms)
{
    const struct routes *routes = crew->routes;
    uint32_t rule = routes->at[leader].rule->index;
    struct job *job = prefiller->job = crew_new_job(crew, work);
    buf_add_slice(&job->input, buf_slice(&routes->at[leader].prefill.cursor));
    for (uint32_t i = routes->spans[rule].first; i < routes->spans[rule].end; i++) {
        if (is_due(crew, i, now_ms) && slice_equal(buf_slice(&routes->at[i].prefill.cursor), buf_slice(&job->input))) {
            begin(crew, i, now_ms);
            crew_add_route(crew, job, i);
        }
    }
    prefiller->next_route = routes->spans[rule].end;
    prefiller->progress_log_ms = 0;
    log_due(&prefiller->progress_log_ms);
    job_start(job);
}

static void start_next(struct prefiller *prefiller, const struct crew *crew, int64_t now_ms)
{
    if (prefiller->problem.text[0]) {
        const struct prefill_debt *failed = &crew->routes->at[prefiller->failed_route].prefill;
        if (!failed->owed && !failed->begun)
            prefiller->problem.text[0] = '\0';
    }
    for (size_t i = 0; i < crew->routes->count && !prefiller->job; i++) {
        uint32_t route = (uint32_t)((prefiller->next_route + i) % crew->routes->count);
        if (is_due(crew, route, now_ms))
            start(prefiller, crew, route, now_ms);
    }
}

void prefiller_cancel(struct prefiller *prefiller)
{
    job_free(prefiller->job);
    prefiller->job = NULL;
}

static void note_chunk(const struct crew *crew, uint32_t index, const struct batch *batch, bool logs, int64_t now_ms)
{
    struct route *route = &crew->routes->at[index];
    struct prefill_debt *debt = &route->prefill;
    debt->rows += batch->rows;
    debt->took_ms = now_ms - debt->began_ms;
    debt->cursor.size = 0;
    buf_add_slice(&debt->cursor, buf_slice(&batch->cursor));
    struct prefill_progress progress = prefill_progress(crew, index);
    if (debt->cursor.size == 0) {
        if (debt->urgent)
            crew_note_paid(crew, index);
        debt->begun = false;
        debt->urgent = debt->urgent && debt->owed;
        debt->refresh_at_ms = 0;
        log_info("prefill of %s is done: %" PRIu64 " rows in %.3f s", routes_name(crew->routes, index).text, debt->rows,
                 (double)debt->took_ms / 1000);
        overflow_end(crew->routes, index);
    } else if (logs) {
        log_info("prefill of %s: %" PRIu64 " rows, %" PRIu64 " a second, about %" PRIu64 " s left",
                 routes_name(crew->routes, index).text, progress.rows, progress.rows_per_second, progress.seconds_left);
    }
}

/* A route stops wanting the run when its cache restarts or its table changes. */
static bool is_wanted(const struct crew *crew, const struct job *job)
{
    for (size_t i = 0; i < job->route_count; i++)
        if (!crew->routes->at[job->routes[i].index].prefill.begun)
            return false;
    return true;
}

static void fail(struct prefiller *prefiller, const struct crew *crew, const char *why, int64_t now_ms)
{
    prefiller->failed_route = prefiller->job->routes[0].index;
    error_set(&prefiller->problem, ERROR_PASSING, "cannot prefill %s: %s",
              routes_name(crew->routes, prefiller->failed_route).text, why);
    if (log_due(&prefiller->log_ms))
        log_error("%s; trying again", prefiller->problem.text);
    prefiller->retry_at_ms = now_ms + JOB_RETRY_MS;
}

/* Returns false if the job should start again from its cursor. */
static bool take_batches(struct prefiller *prefiller, const struct crew *crew, int64_t now_ms)
{
    struct job *job = prefiller->job;
    struct batch batch;
    for (int taken = 0; taken < JOB_QUEUE_LENGTH && is_wanted(crew, job) && crew_take_batch(crew, job, &batch);
         taken++) {
        bool late = crew_is_late(crew, &batch);
        if (!late) {
            crew_deliver(crew, job, &batch);
            overflow_count(crew->routes, buf_slice(&batch.effects));
        }
        if (!late && batch.ends_chunk && is_wanted(crew, job)) {
            bool logs = log_due(&prefiller->progress_log_ms);
            for (size_t i = 0; i < job->route_count; i++)
                note_chunk(crew, job->routes[i].index, &batch, logs, now_ms);
            if (job->routes[0].index == prefiller->failed_route)
                prefiller->problem.text[0] = '\0';
        }
        batch_free(&batch);
        if (late) {
            fail(prefiller, crew, "a chunk took so long to read and send that it is out of date", now_ms);
            return false;
        }
    }
    return is_wanted(crew, job);
}

void prefiller_tend(struct prefiller *prefiller, const struct crew *crew, int64_t now_ms)
{
    if (prefiller->job && !take_batches(prefiller, crew, now_ms))
        prefiller_cancel(prefiller);
    if (prefiller->job && job_finished(prefiller->job)) { /* with rows left, so it failed */
        fail(prefiller, crew, prefiller->job->error.text, now_ms);
        prefiller_cancel(prefiller);
    }
    if (!prefiller->job && crew->may_start && now_ms >= prefiller->retry_at_ms)
        start_next(prefiller, crew, now_ms);
}
