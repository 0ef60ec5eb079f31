#include "reads/job.h"

#include "base/alloc.h"
#include "base/clock.h"

enum { BATCH_SIZE = 96 << 10 };

void batch_free(struct batch *batch)
{
    buf_free(&batch->effects);
    buf_free(&batch->cursor);
}

/* Queues the open batch, if it says anything, and opens one for a read that began at `began_ms`. */
static bool hand_over(struct job *job, int64_t began_ms)
{
    bool empty = job->open.effects.size == 0 && !job->open.ends_chunk;
    for (;;) {
        pthread_mutex_lock(&job->thread.lock);
        bool fits = empty || job->queued < JOB_QUEUE_LENGTH;
        if (fits && !empty)
            job->queue[job->queued++] = job->open;
        if (fits)
            job->open_began_ms = began_ms;
        pthread_mutex_unlock(&job->thread.lock);
        if (fits)
            break;
        if (!thread_idle(&job->thread, -1))
            return false;
    }
    if (!empty) {
        job->open = (struct batch){0};
        bell_ring(job->bell);
    }
    job->open.began_ms = began_ms;
    return !job->thread.stopping;
}

bool job_end_read(struct job *job)
{
    return hand_over(job, INT64_MAX);
}

bool job_begin_read(struct job *job)
{
    return job_end_read(job) && hand_over(job, clock_ms()); /* the first may wait, so the time is taken after it */
}

bool job_emit_as_is(struct job *job, const struct effect *effect)
{
    effect_append(&job->open.effects, effect);
    return job->open.effects.size < BATCH_SIZE || hand_over(job, job->open.began_ms);
}

bool job_emit(struct job *job, const struct job_route *route, const struct effect *effect)
{
    struct effect routed = *effect;
    if (route->spot.setup->placement && cache_key_fits(route->spot.setup->config, effect->key) &&
        cache_home(route->spot, effect->key) != route->spot.server) {
        if (!job->evicts_strays)
            return true;
        routed = effect_as_delete(effect);
    }
    routed.origin = route->index;
    return job_emit_as_is(job, &routed);
}

bool job_connect(struct job *job, struct error *error)
{
    if (!job->sql)
        job->sql = server_connect(&job->server, SQL_READ_TIMEOUT_S, error);
    return job->sql != NULL;
}

static void run(void *context)
{
    struct job *job = context;
    error_set(&job->error, ERROR_PASSING, "cancelled");
    job->succeeded = job->work(job, &job->error) && job_end_read(job);
    pthread_mutex_lock(&job->thread.lock);
    job->open_began_ms = INT64_MAX;
    job->ended = true;
    pthread_mutex_unlock(&job->thread.lock);
    bell_ring(job->bell);
}

void job_start(struct job *job)
{
    job->open.began_ms = job->open_began_ms = INT64_MAX;
    thread_start(&job->thread, "job", run, job);
}

void job_free(struct job *job)
{
    if (!job)
        return;
    thread_stop(&job->thread);
    sql_close(job->sql);
    for (size_t i = 0; i < job->route_count; i++) {
        plan_release(job->routes[i].plan);
        plan_release(job->routes[i].key_plan);
        pattern_free(job->routes[i].pattern);
        buf_free(&job->routes[i].cursor);
        colon_keys_free(&job->routes[i].colons.known);
        buf_free(&job->routes[i].colons.found);
    }
    for (size_t i = 0; i < job->queued; i++)
        batch_free(&job->queue[i]);
    batch_free(&job->open);
    buf_free(&job->input);
    position_free(&job->position);
    free(job->routes);
    free(job);
}

bool job_take_batch(struct job *job, struct batch *batch)
{
    pthread_mutex_lock(&job->thread.lock);
    size_t queued = job->queued;
    if (queued > 0) {
        *batch = job->queue[0];
        memmove(job->queue, job->queue + 1, --job->queued * sizeof *batch);
    }
    pthread_mutex_unlock(&job->thread.lock);
    if (queued == JOB_QUEUE_LENGTH)
        thread_wake(&job->thread);
    return queued > 0;
}

bool job_finished(struct job *job)
{
    pthread_mutex_lock(&job->thread.lock);
    bool finished = job->ended && job->queued == 0;
    pthread_mutex_unlock(&job->thread.lock);
    return finished;
}

int64_t job_oldest_read_ms(struct job *job)
{
    pthread_mutex_lock(&job->thread.lock);
    int64_t oldest = job->open_began_ms;
    for (size_t i = 0; i < job->queued; i++)
        oldest = job->queue[i].began_ms < oldest ? job->queue[i].began_ms : oldest;
    pthread_mutex_unlock(&job->thread.lock);
    return oldest;
}
