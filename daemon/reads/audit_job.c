/* READ_AUDIT: a few rows or cached keys of each route, compared with the other side. */
#include <xxhash.h>

#include "base/worker_pool.h"
#include "reads/compare.h"
#include "reads/job.h"
#include "source/replicas.h"

enum { ROWS_PER_ROUTE = 100, SPELLINGS_PER_ROUTE = 10 };

struct auditor {
    struct job *job;
    struct task_route *route;
    const struct plan *plan;
    struct barrier *barrier;
    unsigned spellings_left;
    bool has_found;
};

static bool has_text_field(const struct plan *plan)
{
    for (size_t i = 0; i < plan->key_columns.count; i++)
        if (plan->table->columns[plan->key_columns.at[i]].kind == COLUMN_TEXT)
            return true;
    return false;
}

static bool note_row(void *found, const struct effect *effect, const struct value *row)
{
    (void)effect, (void)row;
    return *(bool *)found = true;
}

/*
 * For a key that no row gives. Only a SELECT of that key alone tells whether the server has a row for it all the same.
 * Only those that find none are limited, or else most misspelt keys would pass for cached misses.
 */
static bool is_misspelt(struct auditor *auditor, const struct probe *probe)
{
    const struct plan *plan = auditor->plan;
    struct buf tuple = {0}, tuples = {0};
    bool found = false;
    if (!probe->has_row && !plan->watches && auditor->spellings_left > 0 && has_text_field(plan) &&
        tuple_of_key(plan, probe->key, &tuple)) {
        tuple_add(&tuples, buf_slice(&tuple));
        scan_keys(plan, auditor->job->sql, buf_slice(&tuples), &(struct sink){NULL, note_row, &found},
                  &(struct error){0});
        auditor->spellings_left -= !found;
    }
    buf_free(&tuple);
    buf_free(&tuples);
    return found;
}

static void report(struct auditor *auditor, const struct probe *probe, struct sighting sighting)
{
    sighting_append(&auditor->route->audit.sightings, probe->key, probe->tuple, &sighting);
}

static bool suspects_value(void *auditor, const struct probe *probe)
{
    if (probe->cached == probe->expected)
        report(auditor, probe, (struct sighting){SIGHTED_RIGHT, probe->expected, probe->cached});
    return probe->cached != probe->expected;
}

/*
 * A delete rule's key with no row may hold "not found". But if it holds just what it did while it had a row, it has
 * missed that row's delete.
 */
static bool suspects_orphan(void *context, const struct probe *probe)
{
    struct auditor *auditor = context;
    const struct buf *marks = &auditor->route->audit.marks;
    uint64_t mark = XXH3_64bits_withSeed(probe->key.data, probe->key.size, probe->cached + probe->version) | 1;
    if (!probe->has_row && marks->size > 0 && memmem(marks->data, marks->size, &mark, sizeof mark))
        return true;
    report(auditor, probe,
           (struct sighting){probe->has_row                ? SIGHTED_RIGHT
                             : is_misspelt(auditor, probe) ? SIGHTED_MISSPELT
                                                           : SIGHTED_ROWLESS,
                             mark, mark});
    return false;
}

/* If the daemon did not catch up in time, a suspect may merely be waiting for its write. */
static void convict(void *context, const struct probe *probe)
{
    struct auditor *auditor = context;
    auditor->has_found = true;
    if (!auditor->barrier->gave_up)
        report(auditor, probe,
               (struct sighting){is_misspelt(auditor, probe) ? SIGHTED_MISSPELT : SIGHTED_WRONG, probe->expected,
                                 probe->cached});
}

/* Keys are left alone if looking them up would scan the table. */
static bool audit_keys(struct comparison *comparison, struct slice keys, struct error *error)
{
    const struct plan *plan = comparison->plan;
    struct index index = {0};
    bool going =
        plan->watches || index_choose_for_search(comparison->sql, plan->table, &plan->key_columns, &index, error);
    going = going && ((!plan->watches && !index.name) || compare_keys(comparison, keys, error));
    index_free(&index);
    return going;
}

static bool audit_route(struct auditor *auditor, struct error *error)
{
    struct job *job = auditor->job;
    struct task_route *route = auditor->route;
    struct comparison comparison = {auditor->barrier,   &job->server,
                                    job->sql,           auditor->plan,
                                    route->server,      .suspects_key = route->plan ? suspects_value : suspects_orphan,
                                    .convict = convict, .context = auditor};
    return route->keys.size > 0 ? audit_keys(&comparison, buf_slice(&route->keys), error)
                                : compare_server(&comparison, ROWS_PER_ROUTE, &route->cursor, error);
}

/* A route that cannot be audited sets `rejected`, and stops no other. */
bool audit_job(struct job *job, struct error *error)
{
    struct read_task *task = job->task;
    struct barrier barrier = {.config = job->config};
    for (struct task_route *route = task->routes; route < task->routes + task->route_count; route++) {
        struct auditor auditor = {job, route, route->key_plan, &barrier, .spellings_left = SPELLINGS_PER_ROUTE};
        struct error failure;
        if (work_is_cancelled() || !job_connect(job, error))
            return false;
        if (!audit_route(&auditor, &failure)) {
            *error = failure;
            task->rejected = true;
            job_disconnect(job);
        } else if (auditor.has_found) {
            task->replicas = replicas_count(job->sql);
        }
    }
    return true;
}
