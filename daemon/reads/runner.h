/*
 * Runs the core's read tasks (core/read_task.h) on a worker pool, and delivers their results to the core. Every
 * function here is for the engine's thread, and none waits for a server.
 */
#pragma once

#include "base/worker_pool.h"
#include "core/core.h"
#include "source/server.h"

struct read_runner;

/* The config and the pool must outlive the runner. `wakeup` is signalled whenever there is something to deliver. */
struct read_runner *read_runner_new(const struct config *config, struct worker_pool *pool, int wakeup);
/* Call it after core_free(), which cancels the tasks. Accepts NULL. */
void read_runner_free(struct read_runner *runner);

/* Tasks that start from now on read from a copy of this server. Closes the idle connections. Call it at each attach. */
void read_runner_set_server(struct read_runner *runner, const struct server *server);

/* The core's start_read and cancel_read actions. */
void read_runner_start(struct read_runner *runner, struct read_task *task);
void read_runner_cancel(struct read_runner *runner, struct read_task *task);

/*
 * Gives the core the batches that it has room for, and tells it of the tasks that have ended. Call it on each wakeup,
 * before core_tick(), and whenever the core may have made room. It delivers a bounded amount, and signals the wakeup
 * again if it stops for that reason. Returns whether it told the core anything, in which case a tick is due.
 */
bool read_runner_deliver(struct read_runner *runner, struct core *core);
/* For core_tick(). */
int64_t read_runner_oldest_read_ms(struct read_runner *runner);
