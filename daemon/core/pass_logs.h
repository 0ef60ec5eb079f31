/*
 * Each route has two logs of keys that are waiting for a pass, in scratch storage: one for the second passes that the
 * ledger had no room for, and one for the late pass. They keep only a digest of a value. So when its pass is due, a key
 * with a value is compared with the cache, and read again only if that holds something else.
 *
 * A key's later change makes its earlier entry needless. A ticket table finds nearly all of those. Each of the rest
 * costs a read of its row.
 *
 * The logs do not outlive the daemon. The checkpoint says from where in the binlog they can be made again (progress.h).
 */
#pragma once

#include "core/state.h"

void pass_logs_add_second(struct core *core, struct route *route, const struct effect *effect, uint64_t sequence);
/* For a key's last delete, set or replace. Does nothing if there is no late pass. */
void pass_logs_add_late(struct core *core, struct route *route, const struct effect *effect);

/* Sends the route's passes that are due. Returns whether more are due than it has sent. */
bool pass_logs_tick(struct core *core, struct route *route);
/* Frees the tables of logs that are empty on every route. */
void pass_logs_trim(struct core *core);
bool pass_logs_are_empty(const struct route *route);
/* Whether the key is known to have a pass waiting in a log. */
bool pass_logs_have(const struct core *core, const struct route *route, struct slice key);
void pass_logs_clear(struct core *core, struct route *route);

void pass_logs_take_results(struct core *core, struct task *task, const struct read_batch *batch);
void pass_logs_task_ended(struct core *core, struct task *task, bool was_cancelled);
