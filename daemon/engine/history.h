/* The samples behind the status page's charts. For the loop's thread; a snapshot has a copy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HISTORY_SPANS = 3, HISTORY_SAMPLES = 300 };

extern const int64_t HISTORY_STEPS_MS[HISTORY_SPANS]; /* the time that one sample of each history covers */

struct sample {
    int64_t began_ms, ended_ms;
    uint64_t rows, effects;
    int64_t lag_ms, latency_us; /* the worst */
    bool interrupted;           /* at some time, stoker was not streaming */
};

/* A ring, whose newest sample is still growing. */
struct history {
    struct sample samples[HISTORY_SAMPLES];
    size_t count; /* ever begun */
};

/* A zeroed struct is ready. */
struct histories {
    struct history spans[HISTORY_SPANS];
    int64_t started_ms, started_unix;

    int64_t lag_due_ms; /* when the lag is next read */

    /* As of the last tick */
    int64_t ticked_ms, lag_ms;
    uint64_t rows, effects;
};

struct engine;

/* Call it every 20 ms. */
void histories_tick(struct histories *histories, const struct engine *engine, int64_t now_ms);

/* Adds a short sample to the newest, or starts another if that has covered `step_ms`. */
void history_add(struct history *history, const struct sample *part, int64_t step_ms);
/* Index 0 is the oldest that is kept. NULL past the newest. */
const struct sample *history_at(const struct history *history, size_t index);
