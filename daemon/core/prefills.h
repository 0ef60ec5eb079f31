/* A prefill sends every row of one rule's table to the routes that want it. One runs at a time, to spare the source. */
#pragma once

#include "core/state.h"

/* Asks for one more run, if the rule has a prefill. */
void prefill_request(struct route *route);
/* Drops the run that is pending or under way. Another follows the route's next resync, or starts if none is pending. */
void prefill_reset(struct route *route);

/* For a sweep that begins. Returns whether it may scan the table, in which case it replaces the pending run. */
bool prefill_yield_to_sweep(struct core *core, struct route *route);
/* That sweep has scanned so many rows. Unless its cursor is empty, a run goes on from there. */
void prefill_take_over(struct core *core, struct route *route, uint64_t rows, struct slice cursor);

void prefills_tick(struct core *core);
void prefills_take_results(struct core *core, struct task *task, const struct read_batch *batch);
void prefills_task_ended(struct core *core, struct task *task, bool was_cancelled);

struct prefill_status prefill_status(const struct core *core, const struct route *route);
