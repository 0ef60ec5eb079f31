/*
 * Invalidate first, warm later. A key whose value is not known has been deleted, which keeps the promise. Here it waits
 * to be read again, as background work: a route has one such read at a time, and queries are held to `warm_rate`.
 */
#pragma once

#include "core/state.h"

/* Whether a read could bring one of the route's keys back. */
bool warmup_is_possible(const struct route *route);
/*
 * Takes a deleted key whose change is visible, with its fields as the value if they are known. Unless it
 * `had_late_pass`, it gets one now, as the read may be far off; the read's own late pass then supersedes that.
 */
void warmup_add(struct core *core, struct route *route, const struct effect *effect, bool had_late_pass);
/*
 * The same, for a key whose read has just failed. It is tried again after a pause. No checkpoint waits for that, so its
 * late pass is logged now, and only now: a later entry would supersede this one, and be lost in a crash.
 */
void warmup_retry(struct core *core, struct route *route, const struct effect *effect, bool had_late_pass);
void warmup_forget_failure(struct route *route, struct slice key);

/* Returns whether a route is waiting only for its rate. */
bool warmup_tick(struct core *core);
void warmup_clear(struct core *core, struct route *route);
void warmup_take_results(struct core *core, struct task *task, const struct read_batch *batch);
void warmup_task_ended(struct core *core, struct task *task, bool was_cancelled);

/* Of the oldest key that has yet to be read, other than failed ones; NO_TICKET if there is none. */
uint64_t warmup_oldest_ticket(const struct route *route);
/* Whether keys are waiting that a replay of the binlog would not read again. */
bool warmup_needs_saving(const struct route *route);
/* Whether the route has had keys waiting for so long that the checkpoint no longer waits for them. */
bool warmup_is_slow(const struct core *core, const struct route *route);
