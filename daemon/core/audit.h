/* The daemon's own spot check: every `audit_interval` it compares a few rows of each storing rule with the caches. */
#pragma once

#include "core/state.h"

void audit_tick(struct core *core);
void audit_task_ended(struct core *core, struct task *task, bool was_cancelled);
/* The share of keys found consistent in the recent rounds; 1 while there are none. */
double audit_ratio(const struct audit *audit);
