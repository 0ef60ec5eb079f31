#include "engine/history.h"

#include <time.h>

#include "engine/engine.h"

enum { LAG_INTERVAL_MS = 250 }; /* reading the lag visits every route */

const int64_t HISTORY_STEPS_MS[] = {1000, 12000, 288000}; /* five minutes, an hour and a day in all */

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void history_add(struct history *history, const struct sample *part, int64_t step_ms)
{
    struct sample *newest = history->count ? &history->samples[(history->count - 1) % HISTORY_SAMPLES] : NULL;
    if (!newest || newest->ended_ms - newest->began_ms >= step_ms) {
        history->samples[history->count++ % HISTORY_SAMPLES] = *part;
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
    index += history->count > HISTORY_SAMPLES ? history->count - HISTORY_SAMPLES : 0;
    return index < history->count ? &history->samples[index % HISTORY_SAMPLES] : NULL;
}

void histories_tick(struct histories *histories, const struct engine *engine, int64_t now_ms)
{
    struct core *core = engine->core;
    if (!histories->started_ms) {
        histories->started_ms = histories->ticked_ms = now_ms;
        histories->started_unix = time(NULL);
    }
    if (now_ms >= histories->lag_due_ms) {
        histories->lag_ms = core ? core_status(core).lag.ms : 0;
        histories->lag_due_ms = now_ms + LAG_INTERVAL_MS;
    }
    struct sample part = {
        .began_ms = histories->ticked_ms,
        .ended_ms = now_ms,
        .rows = engine->replica.row_count - histories->rows,
        .effects = core ? core_totals(core)->first_passes - histories->effects : 0,
        .lag_ms = histories->lag_ms,
        .latency_us = core ? core_take_worst_latency_us(core) : 0,
        .interrupted = engine->replica.problem.text[0] && !engine->replica.streaming,
    };
    for (size_t i = 0; i < HISTORY_SPANS; i++)
        history_add(&histories->spans[i], &part, HISTORY_STEPS_MS[i]);
    histories->ticked_ms = now_ms;
    histories->rows += part.rows;
    histories->effects += part.effects;
}
