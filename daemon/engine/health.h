/* Judges from a snapshot whether stoker is keeping its promise. Each function appends a line for each reason. */
#pragma once

#include "engine/status.h"

/* Why a key may be stale with no repair under way, or for longer than `max_lag`. None means healthy. */
void health_problems(const struct status *status, struct buf *lines);
/* What a healthy daemon has left to do before its caches are right and warm. None of either kind means ready. */
void health_waits(const struct status *status, struct buf *lines);
/* For /wait: why a commit that has been applied may still have left a key stale. */
void health_stale_reasons(const struct status *status, struct buf *lines);
