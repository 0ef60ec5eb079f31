/* Reads the members of absent Redis structures from the database, and writes each whole (core/rebuilds.h). */
#pragma once

#include "engine/jobs/crew.h"

/* A zeroed struct is idle. */
struct rebuilder {
    struct job *job;
    uint32_t target;   /* of the job, or of the last one */
    unsigned halvings; /* of how many structures a job takes, so that their drafts fit in memory */
    unsigned failures; /* in a row */
    int64_t retry_at_ms, log_ms;
    struct kept_sql kept;
};

void rebuilder_tick(struct rebuilder *rebuilder, const struct crew *crew, int64_t now_ms);
/* The structures of a running job go on waiting. */
void rebuilder_cancel(struct rebuilder *rebuilder, const struct crew *crew);
