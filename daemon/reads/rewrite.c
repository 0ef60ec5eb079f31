#include "reads/rewrite.h"

#include "base/alloc.h"

enum { MOST_HELD = 8 << 20 };

void rewrite_init(struct rewrite *rewrite, struct job *job, int64_t delete_rate, struct error *error)
{
    *rewrite = (struct rewrite){job, xcalloc(job->route_count, sizeof(struct lookup)), .deletes = {delete_rate, 0},
                                .error = error};
    for (size_t i = 0; i < job->route_count; i++)
        rewrite->lookups[i] = (struct lookup){job->routes[i].plan, .spool_directory = job->config->state_dir};
}

static bool begin_read(void *context)
{
    return job_begin_read(((struct rewrite *)context)->job);
}

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    struct rewrite *rewrite = context;
    (void)row;
    if (effect->op == EFFECT_DELETE)
        pace_count(&rewrite->deletes, 1);
    return job_emit(rewrite->job, &rewrite->job->routes[rewrite->current], effect);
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
    return emit(rewrite, &(struct effect){.op = EFFECT_DELETE, .key = key}, NULL) && keep_pace(rewrite);
}

/* If the server rejects the SELECT, as after a DDL that the stream has yet to reach, deleting is still right. */
static bool flush(struct rewrite *rewrite, size_t route)
{
    struct job *job = rewrite->job;
    struct lookup *lookup = &rewrite->lookups[route];
    struct effect wanted;
    if (lookup->count == 0)
        return true;
    rewrite->current = route;
    rewrite->held -= lookup->wanted.size;
    if (!job_connect(job, rewrite->error))
        return false;
    if (!lookup_run(lookup, job->sql, &(struct sink){begin_read, emit, rewrite}, rewrite->error) &&
        !sql_error_is_answer(rewrite->error))
        return false;
    job->rejected = job->rejected || lookup->count > 0;
    bool going = job_end_read(job);
    for (struct slice rest = buf_slice(&lookup->wanted); going && effect_next(&rest, &wanted);)
        going = remove_key(rewrite, wanted.key);
    lookup_free(lookup);
    return going && keep_pace(rewrite);
}

static bool flush_all(struct rewrite *rewrite)
{
    for (size_t i = 0; i < rewrite->job->route_count; i++)
        if (!flush(rewrite, i))
            return false;
    return true;
}

bool rewrite_key(struct rewrite *rewrite, size_t route, struct slice key, const struct slice *tuple)
{
    struct lookup *lookup = &rewrite->lookups[route];
    const struct plan *plan = lookup->plan;
    rewrite->current = route;
    /* A hashed key can be found only by a scan, which is worth it only to keep a prefilled rule warm. */
    if (!plan || !(tuple || plan->reversible || plan->rule->config->prefill))
        return remove_key(rewrite, key);
    rewrite->held -= lookup->wanted.size;
    lookup_add(lookup, key, tuple);
    rewrite->held += lookup->wanted.size;
    int64_t rate = rewrite->deletes.per_second;
    if (lookup_full(lookup) || (rate && !lookup->needs_scan && (int64_t)lookup->count * 10 >= rate))
        return flush(rewrite, route);
    return rewrite->held < MOST_HELD || flush_all(rewrite);
}

bool rewrite_finish(struct rewrite *rewrite, bool going)
{
    going = going && flush_all(rewrite);
    for (size_t i = 0; i < rewrite->job->route_count; i++)
        lookup_free(&rewrite->lookups[i]);
    free(rewrite->lookups);
    return going;
}
