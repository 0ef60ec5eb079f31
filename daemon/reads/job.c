#include "reads/job.h"

#include "base/clock.h"
#include "base/wakeup.h"
#include "base/worker_pool.h"
#include "source/fence.h"

enum { BATCH_SIZE = 96 << 10 };

static bool await_position(struct job *job, struct error *error)
{
    struct read_task *task = job->task;
    return fence_await(job->sql, task->position_ms ? &task->position : NULL, task->position_ms, &task->saw_position,
                       error);
}

/* The wait for the position always asks the server something, so it also shows whether an idle connection is alive. */
bool job_connect(struct job *job, struct error *error)
{
    if (job->is_connected || (job->sql && await_position(job, &(struct error){0})))
        return job->is_connected = true;
    job_disconnect(job);
    job->sql = server_connect(&job->server, SQL_READ_TIMEOUT_S, error);
    return job->is_connected = job->sql && (!job->task->position_ms || await_position(job, error));
}

void job_disconnect(struct job *job)
{
    sql_close(job->sql);
    job->sql = NULL;
    job->is_connected = false;
}

/*
 * Waking the loop for each answer would cost half as much as a quick query. So SELECTs that began in the same
 * millisecond share a wakeup. If a slow one comes next, the loop finds them at its next tick.
 */
static void announce(struct job *job, bool begins_read, size_t queued)
{
    if (begins_read && job->read_began_ms == job->announced_ms && queued < JOB_QUEUE_LENGTH / 2)
        return;
    job->announced_ms = job->read_began_ms;
    wakeup_signal(job->wakeup);
}

/* Queues the open batch, unless it is empty. */
static bool hand_over(struct job *job, bool begins_read)
{
    if (job->open.results.size == 0 && !job->open.ends_chunk)
        return !work_is_cancelled();
    while (job_queued(job) == JOB_QUEUE_LENGTH)
        if (!work_sleep(-1))
            return false;
    pthread_mutex_lock(&job->lock);
    job->open.began_ms = job->read_began_ms;
    job->queue[job->queued++] = job->open;
    size_t queued = job->queued;
    pthread_mutex_unlock(&job->lock);
    job->open = (struct read_batch){0};
    announce(job, begins_read, queued);
    return !work_is_cancelled();
}

/* The clock is read under the lock, so no read can turn out to be older than job_oldest_read_ms() has said. */
static bool open_batch(struct job *job, bool begins_read)
{
    bool going = hand_over(job, begins_read);
    pthread_mutex_lock(&job->lock);
    job->read_began_ms = going && begins_read ? clock_ms() : INT64_MAX;
    pthread_mutex_unlock(&job->lock);
    return going;
}

bool job_begin_read(void *context)
{
    return open_batch(context, true);
}

bool job_end_read(struct job *job)
{
    return open_batch(job, false);
}

bool job_emit(struct job *job, const struct task_route *route, const struct effect *effect)
{
    read_result_append(&job->open.results, route->id, effect);
    return job->open.results.size < BATCH_SIZE || hand_over(job, false);
}

bool key_is_elsewhere(const struct task_route *route, struct slice key)
{
    const struct cache_setup *setup = route->server.setup;
    return setup->placement && cache_key_fits(setup->config, key) &&
           cache_home(route->server, key) != route->server.index;
}

size_t job_queued(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    size_t queued = job->queued;
    pthread_mutex_unlock(&job->lock);
    return queued;
}

struct read_batch job_take_batch(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    bool was_full = job->queued == JOB_QUEUE_LENGTH;
    struct read_batch batch = job->queue[0];
    memmove(job->queue, job->queue + 1, --job->queued * sizeof batch);
    pthread_mutex_unlock(&job->lock);
    if (was_full)
        work_wake(job->work);
    return batch;
}

int64_t job_oldest_read_ms(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    int64_t oldest = job->read_began_ms;
    for (size_t i = 0; i < job->queued; i++)
        oldest = job->queue[i].began_ms < oldest ? job->queue[i].began_ms : oldest;
    pthread_mutex_unlock(&job->lock);
    return oldest;
}

void read_batch_free(struct read_batch *batch)
{
    buf_free(&batch->results);
    buf_free(&batch->cursor);
}
