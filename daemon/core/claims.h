/*
 * Surveys a cache server for the new rules that a start or a reload could not check there, because the server was down
 * or slow to list. Their routes are held meanwhile, and stay held for as long as the server has foreign keys.
 */
#pragma once

#include "core/state.h"

void claims_tick(struct core *core);
void claims_task_ended(struct core *core, struct task *task, bool was_cancelled);
