/* The daemon's own spot check: every `audit_interval` it compares a few rows of each storing rule with the caches. */
#pragma once

#include "engine/jobs/crew.h"

enum { AUDIT_RECENT_ROUNDS = 30 };

struct audit_count {
    uint64_t checked, consistent;
};

/* A zeroed struct is idle. */
struct auditor {
    struct audit_count total;
    struct audit_count recent[AUDIT_RECENT_ROUNDS];
    size_t rounds, next_route;
    struct job *job;
    int64_t next_ms, log_ms;
};

void auditor_tend(struct auditor *auditor, const struct crew *crew, int64_t now_ms);
void auditor_cancel(struct auditor *auditor);
/* The share of keys found consistent in the recent rounds; 1 while there are none. */
double auditor_ratio(const struct auditor *auditor);
