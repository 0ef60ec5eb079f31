#include "reads/sweep_scan.h"

#include "base/alloc.h"
#include "reads/queries.h"

enum { MIN_SPARE_ROWS = 1000, COLD_RATIO = 16 };

struct sharers {
    struct job *job;
    struct task_route **routes;
    size_t count;
    struct key_hashes *scanned;
};

static bool begin_read(void *context)
{
    return job_begin_read(((struct sharers *)context)->job);
}

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    const struct sharers *sharers = context;
    (void)row;
    for (size_t i = 0; i < sharers->count; i++) {
        const struct task_route *route = sharers->routes[i];
        if (key_is_elsewhere(route, effect->key))
            continue;
        key_hashes_add(sharers->scanned, effect->key, route->server.index);
        if (!job_emit(sharers->job, route, effect))
            return false;
    }
    return true;
}

/*
 * How many more rows than it has cached keys the scan may read. Stale keys must not wait for the warming of a cold
 * rule, so beyond that they are looked up, and a prefill reads the rest of the table. A prefill also keeps to
 * `prefill_rate`, and writes an absent structure at less cost.
 */
static uint64_t spare_rows(const struct job *job, const struct plan *plan, uint64_t listed)
{
    if (job->config->prefill_rate)
        return (uint64_t)job->config->prefill_rate;
    return MIN_SPARE_ROWS + (plan->pattern->structure ? listed / COLD_RATIO : listed * COLD_RATIO);
}

/* If the server rejects a SELECT, the keys that are left are looked up, and a prefill starts from the first row. */
static bool read_rows(struct sharers *sharers, uint64_t listed, struct error *error)
{
    struct job *job = sharers->job;
    struct scan scan = {.plan = sharers->routes[0]->plan, .spool_directory = job->config->state_dir};
    struct sink rows = {begin_read, emit, sharers};
    struct querier querier = {scan.plan, job->sql, &rows, error};
    struct sink sink = querier_sink(&querier);
    uint64_t count = 0, most = listed + spare_rows(job, scan.plan, listed);
    bool read = true;
    do {
        read = scan_chunk(&scan, job->sql, most - count, &sink, error);
        count += scan.rows;
    } while (read && !scan.finished && count < most && sharers->scanned->hashes.size < key_hashes_limit(job->config));
    for (size_t i = 0; read && i < sharers->count; i++) {
        sharers->routes[i]->sweep.has_scanned = true;
        sharers->routes[i]->sweep.scanned_rows = count;
        buf_add_slice(&sharers->routes[i]->cursor, buf_slice(&scan.cursor));
    }
    scan_free(&scan);
    return (read || sql_error_is_answer(error)) && job_end_read(job);
}

bool sweep_scan(struct job *job, const struct rule *rule, uint64_t listed, struct key_hashes *scanned,
                struct error *error)
{
    struct sharers sharers = {job, .scanned = scanned};
    for (struct task_route *route = job->task->routes; route < job->task->routes + job->task->route_count; route++)
        if (route->rule == rule && route->sweep.may_scan)
            *APPEND(sharers.routes, sharers.count) = route;
    bool going = sharers.count == 0 || (job_connect(job, error) && read_rows(&sharers, listed, error));
    free(sharers.routes);
    return going;
}
