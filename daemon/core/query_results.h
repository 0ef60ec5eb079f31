/* Takes in what the tasks of queries.h have read: the answers of queries, and the keys that lookups have found. */
#pragma once

#include "core/state.h"

void query_results_take(struct core *core, struct task *task, const struct read_batch *batch);
void query_results_task_ended(struct core *core, struct task *task, bool was_cancelled);
