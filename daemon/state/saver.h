/* Writes checkpoints on a worker, so that the stream never waits for the disk. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/worker_pool.h"

/* Set the first three fields, and zero the rest. */
struct saver {
    const char *state_dir;
    struct worker_pool *pool;
    int wakeup; /* signalled when a save ends */

    bool is_busy;
    struct work *work; /* while it runs, it owns the rest */
    struct buf text;
    struct error failure; /* of the last write; empty text if there was none */
};

/* Finishes a write that has begun. */
void saver_free(struct saver *saver);

/* Only while it is not busy. Text equal to what is on disk is not written again. */
void saver_start(struct saver *saver, struct slice text);
/* Returns true once for each save, when it has ended. `failure` then has empty text if the file was replaced. */
bool saver_take_result(struct saver *saver, struct error *failure);
