/*
 * A sweep's search of a rule's table for the rows that have ':' in a text field of the key (core/colon_keys.h).
 * The stream shows every such row that is written, so the search, which scans the table, is only for those that were
 * there before the rule's first start, and for listed keys that stoker cannot otherwise account for.
 */
#pragma once

#include "reads/job.h"

/* Runs the route's search, unless the job already has. It ends after 5 s, or when it has found too many to remember. */
void colons_search(struct job *job, struct task_route *route);
