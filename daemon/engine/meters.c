#include "engine/meters.h"

#include <time.h>

#include "base/log.h"
#include "engine/engine.h"

enum { LAG_INTERVAL_MS = 250 }; /* reading the lag visits every route */

const int64_t METER_STEPS_MS[] = {1000, 12000, 288000}; /* five minutes, an hour and a day in all */

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void history_add(struct history *history, const struct sample *part, int64_t step_ms)
{
    struct sample *newest = history->count ? &history->samples[(history->count - 1) % METER_SAMPLES] : NULL;
    if (!newest || newest->ended_ms - newest->began_ms >= step_ms) {
        history->samples[history->count++ % METER_SAMPLES] = *part;
        return;
    }
    newest->ended_ms = part->ended_ms;
    newest->rows += part->rows;
    newest->effects += part->effects;
    newest->lag_ms = larger(newest->lag_ms, part->lag_ms);
    newest->latency_us = larger(newest->latency_us, part->latency_us);
    newest->interrupted = newest->interrupted || part->interrupted;
}

const struct sample *history_at(const struct history *history, size_t index)
{
    index += history->count > METER_SAMPLES ? history->count - METER_SAMPLES : 0;
    return index < history->count ? &history->samples[index % METER_SAMPLES] : NULL;
}

void meters_tick(struct meters *meters, const struct engine *engine, int64_t now_ms)
{
    struct core *core = engine->core;
    if (!meters->started_ms) {
        meters->started_ms = meters->ticked_ms = now_ms;
        meters->started_unix = time(NULL);
    }
    if (now_ms >= meters->lag_due_ms) {
        meters->lag_ms = core ? core_status(core).lag.ms : 0;
        meters->lag_due_ms = now_ms + LAG_INTERVAL_MS;
    }
    struct sample part = {
        .began_ms = meters->ticked_ms,
        .ended_ms = now_ms,
        .rows = engine->replica.row_count - meters->rows,
        .effects = core ? core_totals(core)->first_passes - meters->effects : 0,
        .lag_ms = meters->lag_ms,
        .latency_us = core ? core_take_worst_latency_us(core) : 0,
        .interrupted = engine->replica.problem.text[0] && !engine->replica.streaming,
    };
    for (size_t i = 0; i < METER_SPANS; i++)
        history_add(&meters->histories[i], &part, METER_STEPS_MS[i]);
    meters->ticked_ms = now_ms;
    meters->rows += part.rows;
    meters->effects += part.effects;
    log_tend(now_ms);
}
