/*
 * Surveys a cache server for the new rules that a start or a reload could not check there, because the server was down
 * or slow to list. Their routes are held meanwhile, and stay held for as long as the server has foreign keys.
 */
#pragma once

#include "check/key_survey.h"
#include "engine/jobs/crew.h"

/* One for each target. A zeroed struct is idle. */
struct claimer {
    struct job *job;
    struct key_survey survey; /* the job's, while it runs */
    int64_t retry_at_ms, log_ms;
    struct error problem; /* why the last survey left a route held; empty text if it did not */
};

void claimer_tick(struct claimer *claimer, const struct crew *crew, uint32_t target, int64_t now_ms);
/* The next tick starts a new survey at once. */
void claimer_cancel(struct claimer *claimer);
