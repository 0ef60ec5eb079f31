/* A prefill sends every row of one rule's table to the routes that want it. One runs at a time, to spare the source. */
#pragma once

#include "engine/jobs/crew.h"

/* A zeroed struct is idle. */
struct prefiller {
    struct job *job;
    uint32_t next_route; /* routes take turns, so one that fails starves no other */
    int64_t retry_at_ms, progress_log_ms, log_ms;
    struct error problem; /* why the last prefill failed; empty text once it has made progress */
    uint32_t failed_route;
};

void prefiller_tend(struct prefiller *prefiller, const struct crew *crew, int64_t now_ms);
/* The routes keep their cursors. */
void prefiller_cancel(struct prefiller *prefiller);

struct prefill_progress {
    uint64_t rows, rows_per_second;
    uint64_t seconds_left; /* by the server's estimate of the table's rows */
};
/* Of the route's current run, or else its last. */
struct prefill_progress prefill_progress(const struct crew *crew, uint32_t route);
