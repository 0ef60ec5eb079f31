#include "reads/rewrite.h"

#include "base/alloc.h"

enum { MAX_HELD = 8 << 20 };

void rewrite_init(struct rewrite *rewrite, struct job *job, struct error *error)
{
    *rewrite = (struct rewrite){job, xcalloc(job->task->route_count, sizeof(struct key_reader)),
                                .deletes = {job->task->delete_rate, 0}, .error = error};
    for (size_t i = 0; i < job->task->route_count; i++) {
        const struct task_route *route = &job->task->routes[i];
        rewrite->readers[i] =
            (struct key_reader){route->sweep.seeks_orphans ? plan_of_rows(route->key_plan) : route->plan,
                                job->config->state_dir, .may_be_empty = route->sweep.may_be_empty};
    }
}

static bool begin_read(void *context)
{
    return job_begin_read(((struct rewrite *)context)->job);
}

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    struct rewrite *rewrite = context;
    const struct task_route *route = &rewrite->job->task->routes[rewrite->current];
    /* No change updates a key on the wrong server of a pool, so it must not get a value there. */
    struct effect outcome = key_is_elsewhere(route, effect->key) ? effect_as_delete(effect) : *effect;
    if (row && route->sweep.seeks_orphans && !key_is_elsewhere(route, effect->key))
        outcome = (struct effect){EFFECT_SET, effect->rule, .key = effect->key};
    if (outcome.op == EFFECT_DELETE)
        pace_count(&rewrite->deletes, 1);
    return job_emit(rewrite->job, route, &outcome);
}

/* A pause comes between reads, never inside one, which would hold up second passes. */
static bool keep_pace(struct rewrite *rewrite)
{
    if (!pace_exceeded(&rewrite->deletes))
        return true;
    bool going = job_end_read(rewrite->job);
    pace_wait(&rewrite->deletes);
    return going;
}

static bool remove_key(struct rewrite *rewrite, struct slice key)
{
    const struct rule *rule = rewrite->job->task->routes[rewrite->current].rule;
    return emit(rewrite, &(struct effect){EFFECT_DELETE, {rule ? rule->index : 0}, .key = key}, NULL) &&
           keep_pace(rewrite);
}

/* If the server rejects the SELECT, as after a DDL that the stream has yet to reach, deleting is still right. */
static bool flush(struct rewrite *rewrite, size_t route)
{
    struct job *job = rewrite->job;
    struct key_reader *reader = &rewrite->readers[route];
    struct effect wanted;
    if (reader->count == 0)
        return true;
    rewrite->current = route;
    rewrite->held -= reader->wanted.size;
    if (!job_connect(job, rewrite->error))
        return false;
    if (!key_reader_run(reader, job->sql, &(struct sink){begin_read, emit, rewrite}, rewrite->error) &&
        !sql_error_is_answer(rewrite->error))
        return false;
    job->task->rejected = job->task->rejected || reader->count > 0;
    bool going = job_end_read(job);
    for (struct slice rest = buf_slice(&reader->wanted); going && effect_next(&rest, &wanted);)
        going = remove_key(rewrite, wanted.key);
    key_reader_free(reader);
    return going && keep_pace(rewrite);
}

static bool flush_all(struct rewrite *rewrite)
{
    for (size_t i = 0; i < rewrite->job->task->route_count; i++)
        if (!flush(rewrite, i))
            return false;
    return true;
}

bool rewrite_key(struct rewrite *rewrite, size_t route, struct slice key, const struct slice *tuple, uint64_t cached)
{
    struct key_reader *reader = &rewrite->readers[route];
    const struct plan *plan = reader->plan;
    rewrite->current = route;
    /* A hashed key can be found only by a scan, which is worth it only to keep a prefilled rule warm. */
    if (!plan || !(tuple || plan->reversible || plan->rule->config->prefill))
        return remove_key(rewrite, key);
    rewrite->held -= reader->wanted.size;
    key_reader_add(reader, key, tuple, cached);
    rewrite->held += reader->wanted.size;
    int64_t rate = rewrite->deletes.per_second;
    if (key_reader_is_full(reader) || (rate && !reader->needs_scan && (int64_t)reader->count * 10 >= rate))
        return flush(rewrite, route);
    return rewrite->held < MAX_HELD || flush_all(rewrite);
}

bool rewrite_finish(struct rewrite *rewrite, bool going)
{
    going = going && flush_all(rewrite);
    for (size_t i = 0; i < rewrite->job->task->route_count; i++)
        key_reader_free(&rewrite->readers[i]);
    free(rewrite->readers);
    return going;
}
