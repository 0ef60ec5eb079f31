/*
 * A job is a read task while it runs. Its worker collects results in an open batch, and hands each batch to the runner
 * through a short queue. While the queue is full the worker waits, which is how a slow cache slows a scan.
 *
 * A batch holds the results of at most one SELECT. Second passes wait for a SELECT until its batches are delivered, so
 * a job calls job_end_read() before it pauses or does anything else that takes time.
 */
#pragma once

#include <pthread.h>

#include "core/read_task.h"
#include "source/server.h"

enum { JOB_QUEUE_LENGTH = 8 };

struct job {
    /* Set before the start */
    struct read_task *task;
    const struct config *config;
    struct server server;
    int wakeup; /* signalled when there are batches */

    /* The worker's, until it is done */
    struct sql *sql; /* NULL, or at first an idle connection that the server may have closed */
    bool is_connected;
    struct read_batch open;
    int64_t announced_ms; /* when the SELECT began whose batch last woke the loop */

    /* Under the lock */
    pthread_mutex_t lock;
    struct read_batch queue[JOB_QUEUE_LENGTH];
    size_t queued;
    int64_t read_began_ms; /* of the open batch */

    /* The runner's */
    struct work *work;
    uint64_t attachment; /* which call of read_runner_set_server() gave `server` */
};

/* These are for the worker. Each returns false if it has failed or the job is cancelled. */

/* Makes `sql` usable, and waits until the server shows the task's position. Later calls do nothing. */
bool job_connect(struct job *job, struct error *error);
void job_disconnect(struct job *job);
/* Call it just before a SELECT. It takes a job, and fits a sink's `begin_read`. */
bool job_begin_read(void *context);
/* Hands over the open batch. What is emitted next comes from no SELECT, until one begins. */
bool job_end_read(struct job *job);
bool job_emit(struct job *job, const struct task_route *route, const struct effect *effect);

/* Whether the application looks for the key on another server of the route's pool. */
bool key_is_elsewhere(const struct task_route *route, struct slice key);

/* The work of each kind of task. It leaves the task's results in it, but for `succeeded`, which it returns. */
bool query_job(struct job *job, struct error *error);
bool lookup_job(struct job *job, struct error *error);
bool keys_job(struct job *job, struct error *error);
bool comparison_job(struct job *job, struct error *error);
bool sweep_job(struct job *job, struct error *error);
bool prefill_job(struct job *job, struct error *error);
bool structures_job(struct job *job, struct error *error);
bool claims_job(struct job *job, struct error *error);
bool census_job(struct job *job, struct error *error);
bool audit_job(struct job *job, struct error *error);

/* These are for the runner. */

/* Returns how many batches are queued. */
size_t job_queued(struct job *job);
/* There must be one. The caller frees it. */
struct read_batch job_take_batch(struct job *job);
/* When the oldest SELECT whose results have not been taken began; INT64_MAX if there is none. */
int64_t job_oldest_read_ms(struct job *job);
void read_batch_free(struct read_batch *batch);
