/* What the engine measures only so that it can be shown. For the engine's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { METER_CAUSES = 16, METER_BOUNDS = 14, METER_SPANS = 3, METER_SAMPLES = 300 };

extern const double METER_LATENCY_BOUNDS[METER_BOUNDS]; /* in seconds, rising */
extern const int64_t METER_STEPS_MS[METER_SPANS];       /* the time that one sample of each history covers */

struct sample {
    int64_t began_ms, ended_ms;
    uint64_t rows, effects;
    int64_t lag_ms, latency_us; /* the worst */
    bool interrupted;           /* at some time, stoker was not streaming */
};

/* A ring, whose newest sample is still growing. */
struct history {
    struct sample samples[METER_SAMPLES];
    size_t count; /* ever begun */
};

/* A zeroed struct is ready. */
struct meters {
    uint64_t resyncs[METER_CAUSES];
    uint64_t commits[METER_BOUNDS + 1]; /* by the first bound that their latency is within */
    double latency_sum;
    struct history histories[METER_SPANS];
    int64_t started_ms, started_unix;

    /* As of the last meters_tend() */
    int64_t tended_ms, latency_us;
    uint64_t rows, effects;
};

/* A route has become owed a resync. */
void meters_note_resync(struct meters *meters, const char *cause);
/* The caches have acknowledged this many commits, the oldest of them this long after it reached stoker, plus the lag.
 */
void meters_note_applied(struct meters *meters, uint64_t commits, double seconds);
/* At least every 20 ms. */
struct engine;
void meters_tend(struct meters *meters, const struct engine *engine, int64_t now_ms);

/* The name of the causes that `resyncs[index]` counts. */
const char *meters_cause_label(size_t index);

/* Adds a short sample to the newest, or starts another if that has covered `step_ms`. */
void history_add(struct history *history, const struct sample *part, int64_t step_ms);
/* Index 0 is the oldest that is kept. NULL past the newest. */
const struct sample *history_at(const struct history *history, size_t index);
