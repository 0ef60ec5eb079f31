/* Has the members of absent Redis structures read from the database, and writes each structure whole (rebuilds.h). */
#pragma once

#include "core/state.h"

void rebuilder_tick(struct core *core, struct target *target);
void rebuilder_take_results(struct core *core, struct task *task, const struct read_batch *batch);
void rebuilder_task_ended(struct core *core, struct task *task, bool was_cancelled);
