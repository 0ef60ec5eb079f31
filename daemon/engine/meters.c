#include "engine/meters.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/causes.h"
#include "engine/engine.h"

const double METER_LATENCY_BOUNDS[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300};
const int64_t METER_STEPS_MS[] = {1000, 12000, 288000}; /* five minutes, an hour and a day in all */

/* The first match counts. Causes quote users' names, so patterns that do not fix the start come last. */
static const struct {
    const char *label, *patterns[13];
} CAUSES[] = {
    {"start", {CAUSE_FIRST_START, CAUSE_STILL_OWED, "the checkpoint was damaged"}},
    {"rule", {CAUSE_NEW_RULE, "their rule was changed*"}},
    {"operator", {CAUSE_OPERATOR}},
    {"takeover", {CAUSE_TAKEOVER}},
    {"truncate", {"TRUNCATE *"}},
    {"schema",
     {"ALTER *", "CREATE *", "DROP *", "RENAME *", "REPAIR *", "the definition of *", "the rows of *",
      "rows that were written under *", CAUSE_UNPROVEN, "a column of the key *", "a write to *"}},
    {"statement", {"a write logged as a statement*", "a statement that *"}},
    {"cascade", {"a foreign-key cascade*"}},
    {"row_image", {"a row image *"}},
    {"transaction", {"a rollback *", "XA COMMIT *", "cannot * a temporary file *"}},
    {"lookup", {"a lookup *", "its lookups *", "too many lookups *"}},
    {"ledger", {"the ledger *"}},
    {"cache", {CAUSE_NEW_LIFE, "the cache server *", "a cache server *", "the connection to the cache *"}},
    {"binlog",
     {"a gap in the binlog*", "a reset of the binlog*", "an unreadable event *", "rows in the binlog *",
      "a transaction without an end *", "an incident event*", "an event of unknown type *"}},
    {"source",
     {"a change of source server*", "the source restarted*", "for a while, *", "* keeps no binlog*",
      "* has binlog_format=*", "* does not log *", "* does not replicate *"}},
    {"other", {"*"}},
};
_Static_assert(COUNT(CAUSES) == METER_CAUSES, "a counter for each label");

const char *meters_cause_label(size_t index)
{
    return CAUSES[index].label;
}

void meters_note_resync(struct meters *meters, const char *cause)
{
    for (size_t i = 0; i < METER_CAUSES; i++) {
        for (const char *const *pattern = CAUSES[i].patterns; *pattern; pattern++) {
            if (fnmatch(*pattern, cause, 0) == 0) {
                meters->resyncs[i]++;
                return;
            }
        }
    }
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void meters_note_applied(struct meters *meters, uint64_t commits, double seconds)
{
    size_t bucket = 0;
    while (bucket < METER_BOUNDS && seconds > METER_LATENCY_BOUNDS[bucket])
        bucket++;
    meters->commits[bucket] += commits;
    meters->latency_sum += (double)commits * seconds;
    meters->latency_us = larger(meters->latency_us, (int64_t)(seconds * 1e6));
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

void meters_tend(struct meters *meters, const struct engine *engine, int64_t now_ms)
{
    if (!meters->started_ms) {
        meters->started_ms = meters->tended_ms = now_ms;
        meters->started_unix = time(NULL);
    }
    struct sample part = {
        .began_ms = meters->tended_ms,
        .ended_ms = now_ms,
        .rows = engine->follower.changes.row_count - meters->rows,
        .effects = engine->dispatch.first_passes - meters->effects,
        .lag_ms = timeline_lag_ms(&engine->timeline, now_ms),
        .latency_us = meters->latency_us,
        .interrupted = engine->feed.problem.text[0] && !engine->feed.streaming,
    };
    for (size_t i = 0; i < METER_SPANS; i++)
        history_add(&meters->histories[i], &part, METER_STEPS_MS[i]);
    meters->tended_ms = now_ms;
    meters->rows += part.rows;
    meters->effects += part.effects;
    meters->latency_us = 0;
    log_tend(now_ms);
}
