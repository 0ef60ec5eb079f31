/* READ_QUERIES and READ_LOOKUPS: the SQL that a rule has in the config. */
#include "base/clock.h"
#include "reads/combinations.h"
#include "reads/computed_keys.h"
#include "reads/job.h"
#include "rules/computation.h"
#include "rules/partial_key.h"
#include "store/store.h"

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    struct job *job = context;
    (void)row;
    return job_emit(job, job->task->routes, effect);
}

/* A querier passes on a query that has failed. */
static bool emit_answer(void *context, const struct effect *effect, const struct value *row)
{
    struct job *job = context;
    job->task->rejected = job->task->rejected || effect->op == EFFECT_QUERY;
    return effect->op == EFFECT_QUERY || emit(job, effect, row);
}

/* By the time that it looks in the store, the source shows the commit, so a later miss will read the new rows. */
bool query_job(struct job *job, struct error *error)
{
    struct store *store = job->task->routes->store;
    bool going = job_connect(job, error);
    struct querier querier = {job->task->routes->key_plan, job->sql, &(struct sink){job_begin_read, emit_answer, job},
                              error};
    struct sink queries = querier_sink(&querier);
    struct effect query;
    for (struct slice rest = buf_slice(&job->task->input); going && effect_next(&rest, &query);)
        going = store && !store_has(store, query.key) ? emit(job, &query, NULL)
                                                      : queries.emit(queries.context, &query, NULL);
    return going;
}

static bool emit_found(void *context, const struct effect *effect, const struct value *row)
{
    (void)row;
    return combination_finder_add(context, effect);
}

/* Several lookups are a batch. A partial key has only had to wait for its commit. */
static bool look_up(struct combination_finder *finder, const struct effect *lookups, size_t count, struct error *error)
{
    struct job *job = finder->job;
    struct querier querier = {job->task->routes->key_plan, job->sql, &(struct sink){NULL, emit_found, finder}, error};
    if (effect_is_partial(lookups))
        return combination_finder_add(finder, lookups);
    bool found = effect_is_lookup(lookups, LOOKUP_COMPUTATION) ? computed_keys_find(&querier, lookups->key)
                                                               : lookups_run(&querier, lookups, count);
    job->task->rejected = job->task->rejected || !found;
    bool going = found || sql_error_is_from_server(error) || error->kind == ERROR_CONFIG;
    for (size_t i = 0; found && going && i < count; i++)
        going = combination_finder_add(finder, &lookups[i]);
    return going && job_end_read(job);
}

/* Runs the task's lookups of this watch in batches; or with NULL, one by one, those that cannot be batched. */
static bool look_up_all(struct combination_finder *finder, const struct plan *watch, struct error *error)
{
    const struct read_task *task = finder->job->task;
    struct effect batch[LOOKUP_BATCH_SIZE];
    size_t count = 0;
    bool going = true;
    for (struct slice rest = buf_slice(&task->input); going && effect_next(&rest, &batch[count]);) {
        count += effect_batching_watch(task->routes->key_plan, &batch[count]) == watch;
        if (count == (watch ? LOOKUP_BATCH_SIZE : 1)) {
            going = look_up(finder, batch, count, error);
            count = 0;
        }
    }
    return going && (count == 0 || look_up(finder, batch, count, error));
}

/* Each lookup's keys are handed over at once, so that they do not wait for a slow lookup after it. */
bool lookup_job(struct job *job, struct error *error)
{
    struct combination_finder finder = {.job = job};
    bool going = job_connect(job, error);
    const struct plan *plan = job->task->routes->key_plan;
    job->task->visible_ms = clock_ms();
    for (size_t i = 0; going && i < plan->watch_count; i++)
        going = !plan->watches[i]->watch->is_batched || look_up_all(&finder, plan->watches[i], error);
    going = going && look_up_all(&finder, NULL, error);
    return combination_finder_flush(&finder) && going;
}
