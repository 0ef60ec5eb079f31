/* Reads the rows of keys whose values the binlog left uncertain. The keys have been deleted already. */
#pragma once

#include "engine/jobs/crew.h"

/* A zeroed struct is idle. */
struct rereader {
    struct job *job;
    struct kept_sql kept;
    struct buf keys; /* the EFFECT_REREADs in hand */
    uint64_t done;   /* follows the dispatch's `rereads_queued` */
    bool late;
    unsigned failures;
    int64_t retry_at_ms;
};

void rereader_tend(struct rereader *rereader, const struct crew *crew, int64_t now_ms);
/* Drops the connection. The keys in hand are read later. */
void rereader_cancel(struct rereader *rereader);
void rereader_free(struct rereader *rereader);
