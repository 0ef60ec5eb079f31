#include "reads/refresh_work.h"

#include "reads/computed_keys.h"
#include "rules/computation.h"
#include "source/fence.h"

static bool begin_read(void *context)
{
    return job_begin_read(context);
}

static bool emit_answer(void *context, const struct effect *effect, const struct value *row)
{
    struct job *job = context;
    (void)row;
    job->rejected = job->rejected || effect->op == EFFECT_QUERY;
    return effect->op == EFFECT_QUERY || job_emit_as_is(job, effect);
}

static bool emit_found(void *context, const struct effect *effect, const struct value *row)
{
    struct effect found = *effect;
    (void)row;
    found.op = found.op == EFFECT_QUERY ? EFFECT_REREAD : found.op;
    return job_emit_as_is(context, &found);
}

static bool look_up(struct job *job, const struct effect *lookup, struct error *error)
{
    struct querier querier = {job->routes->key_plan, job->sql, &(struct sink){NULL, emit_found, job}, error};
    if (!job_end_read(job))
        return false;
    if (computation_has_key(lookup->key) ? computed_keys_find(&querier, lookup->key)
                                         : querier_look_up(&querier, lookup->key))
        return job_emit_as_is(job, lookup);
    job->rejected = true;
    return sql_error_is_from_server(error) || error->kind == ERROR_CONFIG;
}

static bool await(struct job *job, struct error *error)
{
    return job_connect(job, error) &&
           fence_await(job->sql, job->position_ms ? &job->position : NULL, job->position_ms, error);
}

/* The server may have closed a connection that was kept idle. */
static bool get_ready(struct job *job, struct error *error)
{
    bool was_kept = job->sql;
    if (await(job, error))
        return true;
    sql_close(job->sql);
    job->sql = NULL;
    return was_kept && await(job, error);
}

bool refresh_work(struct job *job, struct error *error)
{
    bool going = get_ready(job, error);
    struct querier querier = {job->routes->key_plan, job->sql, &(struct sink){begin_read, emit_answer, job}, error};
    struct sink queries = querier_sink(&querier);
    struct effect effect;
    for (struct slice rest = buf_slice(&job->input); going && effect_next(&rest, &effect);)
        going =
            effect.op == EFFECT_LOOKUP ? look_up(job, &effect, error) : queries.emit(queries.context, &effect, NULL);
    return going;
}
