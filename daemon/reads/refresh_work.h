/* The job that runs a share of a round. */
#pragma once

#include "reads/job.h"

/*
 * The input is EFFECT_QUERYs and EFFECT_LOOKUPs of one rule, and what comes back has the rule as its origin. A query
 * yields its key's effect. A lookup yields an EFFECT_REREAD for each key to query, or a delete, and then itself. One
 * that the server fails yields nothing, and sets `rejected`.
 */
bool refresh_work(struct job *job, struct error *error);
