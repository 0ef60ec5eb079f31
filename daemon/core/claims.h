/*
 * Surveys a cache server for foreign keys under the patterns that no start or reload has checked there. One survey
 * serves all of the server's routes that wait, and is repeated for as long as it finds such keys.
 *
 * - A new rule whose server was down or slow to list is held: it is sent nothing.
 * - A route whose pattern appears or changes with a table is sent its rows' changes, or their keys would go stale. Its
 *   sweeps and prefills wait until its claim is granted.
 */
#pragma once

#include "core/state.h"

/* The route is about to get a pattern that nothing has checked. */
void claims_require(struct route *route);
/* The route has gone from `old`, which this takes, to another pattern. Returns `old` if it may be swept; else NULL. */
struct pattern *claims_change_pattern(struct route *route, struct pattern *old);
/* The route's rule is removed. Leaves it only a pattern that may be swept, or none. */
void claims_retire(struct route *route);
/* Whether the route's sweep or prefill must wait for a survey. */
bool claims_block(const struct core *core, const struct route *route);

void claims_tick(struct core *core);
void claims_task_ended(struct core *core, struct task *task, bool was_cancelled);
