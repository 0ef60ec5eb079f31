/* A sweep lists one cache server, and rewrites or removes each key of the routes that are owed a resync there. */
#pragma once

#include "engine/jobs/claimer.h"

/* One for each target. A zeroed struct is idle. */
struct sweeper {
    struct claimer claimer; /* which comes before the first sweep of a held route */
    struct job *job;
    int64_t retry_at_ms, log_ms;
    struct error problem; /* why the last sweep failed; empty text if it did not */
};

void sweeper_tend(struct sweeper *sweeper, const struct crew *crew, uint32_t target, int64_t now_ms);
/* What a running sweep would have paid stays owed. */
void sweeper_cancel(struct sweeper *sweeper, const struct crew *crew);
