/* Whether the promise holds. For the engine's thread. Each reason is appended as a line. */
#pragma once

#include "engine/engine.h"

/* Why a key may be stale with no repair under way. None means healthy. */
void health_problems(const struct engine *engine, struct buf *reasons);
/* What a healthy daemon is still at before its caches are right and warm. None of either means ready. */
void health_waits(const struct engine *engine, struct buf *reasons);
/* "broken", "sweeping", "owed", "prefilling" or "live". */
const char *health_of_route(const struct engine *engine, const struct route *route);

/* Appends a line for each reason why a commit that has been applied may yet have left a key stale. */
void health_doubts(const struct engine *engine, struct buf *reasons);
