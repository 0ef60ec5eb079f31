/*
 * Reusable threads for work that waits for servers. Work never queues: if no worker is idle, the pool starts one, so
 * callers bound their own concurrency. A worker that stays idle ends.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct worker_pool;
struct work;

/* `name` is borrowed, and names the threads. */
struct worker_pool *worker_pool_new(const char *name);
/* All of the pool's work must have been freed. Accepts NULL. */
void worker_pool_free(struct worker_pool *pool);

/* Calls `run(context)` on a worker, and signals `wakeup` (wakeup.h) once it has returned. */
struct work *work_start(struct worker_pool *pool, void (*run)(void *context), void *context, int wakeup);
/* Whether `run` has returned. All that it wrote is then visible to the caller. */
bool work_is_done(const struct work *work);
/* Ends the work's current or next work_sleep(). */
void work_wake(struct work *work);
/* Makes the work's current wait_fd() fail at once, and every later one. It does not wait for the work to end. */
void work_cancel(struct work *work);
/* Cancels the work unless it is done, and returns when `run` has. Accepts NULL. */
void work_free(struct work *work);

/* These two are for `run` itself. */

/* Sleeps until woken, cancelled or timed out (-1 for never). Returns false if the work is cancelled. */
bool work_sleep(int timeout_ms);
bool work_is_cancelled(void);
