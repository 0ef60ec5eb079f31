/* What the engine measures only so that it can be shown. For the engine's thread. */
#pragma once

#include <stdint.h>

/* A zeroed struct is ready. */
struct meters {
    uint64_t resyncs, commits;
};

/* A route has become owed a resync. */
void meters_note_resync(struct meters *meters, const char *cause);
/* The caches have acknowledged this many commits, the oldest of them this long after it reached stoker, plus the lag.
 */
void meters_note_applied(struct meters *meters, uint64_t commits, double seconds);
/* At least every 20 ms. */
struct engine;
void meters_tend(struct meters *meters, const struct engine *engine, int64_t now_ms);
