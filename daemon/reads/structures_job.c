/* READ_STRUCTURES: all the members of some Redis hashes, sets or sorted sets. */
#include <stdlib.h>

#include "model/tuple.h"
#include "reads/job.h"
#include "reads/queries.h"
#include "reads/structure_keys.h"

enum { KEYS_PER_SELECT = 512, BYTES_PER_SELECT = 128 << 10 };

/* Adds a tuple of the values that `columns` have in the rows of a structure, unless no row can have them. */
static void add_values(struct buf *tuples, const struct plan *plan, const struct column_list *columns,
                       struct slice structure)
{
    const struct pattern *holder = plan->pattern->holder;
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct buf tuple = {0};
    if (pattern_read_fields(holder, member_split(structure).key, fields) &&
        tuple_of_fields(plan, columns, fields, &tuple))
        tuple_add(tuples, buf_slice(&tuple));
    buf_free(&tuple);
}

static bool read_all(struct job *job, const struct plan *plan, const struct sink *rows, struct error *error)
{
    struct querier querier = {plan, job->sql, rows, error};
    struct sink sink = querier_sink(&querier);
    return scan_all(plan, job->config->state_dir, job->sql, &sink, error);
}

/* Without an index each SELECT is a scan, so structures that need more than one are read with the whole table. */
static bool read_by_key(struct job *job, const struct plan *plan, const struct column_list *columns,
                        const struct sink *sink, struct error *error)
{
    struct index index;
    struct buf tuples = {0};
    bool going = index_choose_for_search(job->sql, plan->table, columns, &index, error);
    job->task->scanned = job->task->scanned || (going && !index.name);
    for (struct slice rest = buf_slice(&job->task->input), structure; going && rest.size > 0; tuples.size = 0) {
        for (size_t i = 0; i < KEYS_PER_SELECT && tuples.size < BYTES_PER_SELECT && tuple_next(&rest, &structure); i++)
            add_values(&tuples, plan, columns, structure);
        if (!index.name && rest.size > 0) {
            going = read_all(job, plan, sink, error);
            break;
        }
        going = scan_values(plan, job->sql, columns, &index, buf_slice(&tuples), sink, error);
    }
    index_free(&index);
    buf_free(&tuples);
    return going;
}

struct reading {
    struct job *job;
    const struct task_route *route;
};

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    const struct reading *reading = context;
    (void)row;
    return job_emit(reading->job, reading->route, effect);
}

/* The core merges in every change that these reads could miss, so unlike other reads they hold up no second pass. */
bool structures_job(struct job *job, struct error *error)
{
    bool going = job->task->route_count == 0 || job_connect(job, error);
    for (size_t i = 0; going && i < job->task->route_count; i++) {
        const struct plan *plan = job->task->routes[i].plan;
        const struct sink sink = {NULL, emit, &(struct reading){job, &job->task->routes[i]}};
        struct column_list columns = structure_key_columns(plan);
        job->task->scanned = job->task->scanned || columns.count == 0;
        going = columns.count > 0 ? read_by_key(job, plan, &columns, &sink, error) : read_all(job, plan, &sink, error);
        free(columns.at);
    }
    return going;
}
