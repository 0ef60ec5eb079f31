/*
 * Repairs the caches after a dump is loaded behind the binlog's back; source/unlogged.h says how that shows.
 *
 * GTIDs that the server has, and that the stream was never sent, cost a resync of every rule, and then become part of
 * the position. The load may have only begun by then. So for a day, each table that it is seen to reach costs a resync
 * of that table's rules. That period is kept in a file of the state directory, to outlast a restart.
 */
#pragma once

#include "model/resync.h"
#include "source/unlogged.h"

struct engine;

struct loads {
    struct unlogged_period period; /* in which tables have yet to be looked for */
    struct unlogged_signs signs;   /* waiting for the stream to reach their end; `now` is 0 if there are none */
};

/* Takes up the period of an earlier run. */
void loads_resume(struct engine *engine);
/* Of the resync for GTIDs that were never sent. */
struct resync_cause loads_cause(void);
/* On a worker: a load may be under way at `now`, by the server's clock. Request the resync of every rule after this. */
bool loads_expect(struct engine *engine, int64_t now, struct error *error);
/* Between two transactions: acts on the signs, if the stream has reached their end. It may start a step. */
void loads_repair(struct engine *engine);
