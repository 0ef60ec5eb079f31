#include "engine/jobs/reread.h"

#include "base/log.h"
#include "reads/rewrite.h"

enum { MOST_ATTEMPTS = 3 };

static bool work(struct job *job, struct error *error)
{
    struct rewrite rewrite;
    struct effect effect;
    bool going = true;
    rewrite_init(&rewrite, job, 0, error);
    for (struct slice rest = buf_slice(&job->input); going && effect_next(&rest, &effect);) {
        size_t route = 0;
        while (job->routes[route].index != effect.origin)
            route++;
        going = rewrite_key(&rewrite, route, effect.key, effect.value.size ? &effect.value : NULL);
    }
    return rewrite_finish(&rewrite, going);
}

static bool has_route(const struct job *job, uint32_t route)
{
    for (size_t i = 0; i < job->route_count; i++)
        if (job->routes[i].index == route)
            return true;
    return false;
}

static void start(struct rereader *rereader, const struct crew *crew)
{
    struct job *job = rereader->job = crew_new_job(crew, work);
    struct effect effect;
    buf_add_slice(&job->input, buf_slice(&rereader->keys));
    for (struct slice rest = buf_slice(&job->input); effect_next(&rest, &effect);)
        if (!has_route(job, effect.origin))
            crew_add_route(crew, job, effect.origin);
    kept_sql_lend(&rereader->kept, job);
    rereader->late = false;
    job_start(job);
}

void rereader_cancel(struct rereader *rereader)
{
    job_free(rereader->job);
    rereader->job = NULL;
    kept_sql_close(&rereader->kept);
}

void rereader_free(struct rereader *rereader)
{
    rereader_cancel(rereader);
    buf_free(&rereader->keys);
}

/* The keys are absent, which is right, so only a prefilled rule is still owed something. */
static void give_up(const struct job *job, const struct crew *crew, const char *why)
{
    for (size_t i = 0; i < job->route_count; i++) {
        log_warn("%s: some keys stay deleted, as their rows cannot be read again: %s",
                 routes_name(crew->routes, job->routes[i].index).text, why);
        route_owe_prefill(&crew->routes->at[job->routes[i].index]);
    }
}

static void finish(struct rereader *rereader, const struct crew *crew, int64_t now_ms)
{
    struct job *job = rereader->job;
    bool succeeded = job->succeeded && !rereader->late;
    if (succeeded && job->rejected) {
        give_up(job, crew, job->error.text);
    } else if (succeeded) {
        kept_sql_take_back(&rereader->kept, job);
    } else if (++rereader->failures == MOST_ATTEMPTS) {
        give_up(job, crew, job->succeeded ? "the SELECT is too slow" : job->error.text);
    } else if (rereader->failures > 1) { /* the first may be no more than an idle connection that the server closed */
        rereader->retry_at_ms = now_ms + JOB_RETRY_MS;
    }
    if (succeeded || rereader->failures == MOST_ATTEMPTS) {
        rereader->done += rereader->keys.size;
        rereader->failures = 0;
        buf_free(&rereader->keys);
    }
    job_free(job);
    rereader->job = NULL;
}

void rereader_tend(struct rereader *rereader, const struct crew *crew, int64_t now_ms)
{
    struct batch batch;
    for (int i = 0; rereader->job && i < JOB_QUEUE_LENGTH && crew_take_batch(crew, rereader->job, &batch); i++) {
        rereader->late = rereader->late || crew_is_late(crew, &batch);
        crew_deliver(crew, rereader->job, &batch);
        batch_free(&batch);
    }
    if (rereader->job && job_finished(rereader->job))
        finish(rereader, crew, now_ms);
    if (rereader->job || !crew->may_start || now_ms < rereader->retry_at_ms)
        return;
    if (rereader->keys.size == 0) {
        rereader->keys = crew->dispatch->rereads;
        crew->dispatch->rereads = (struct buf){0};
    }
    if (rereader->keys.size > 0)
        start(rereader, crew);
}
