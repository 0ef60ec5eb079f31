/* Runs the rounds of queries and lookups (engine/send/rounds.h), on at most `query_connections` connections. */
#pragma once

#include "engine/jobs/crew.h"

struct query_slot {
    struct job *job;
    struct kept_sql kept;
    uint32_t rule;
};

/* A zeroed struct is idle. */
struct refresher {
    struct query_slot *slots;
    size_t slot_count;
    uint32_t next_rule; /* rules take turns */
};

/* With `hurries`, no rule waits out its interval. */
void refresher_tend(struct refresher *refresher, const struct crew *crew, bool hurries, int64_t now_ms);
/* Drops the connections. The keys in hand are read later. */
void refresher_cancel(struct refresher *refresher, const struct crew *crew);
