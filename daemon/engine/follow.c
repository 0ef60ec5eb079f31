#include "engine/follow.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/wait.h"
#include "engine/definitions.h"

enum { YIELD_EVERY_MS = 2 };

static void adopt_rules(void *context)
{
    definitions_adopt_rules(context);
}

static void note_outbox_gap(void *context, const char *cause)
{
    routes_note_gap(&((struct engine *)context)->routes, cause);
}

void follower_init(struct engine *engine)
{
    follower_open(&engine->follower, &engine->config->source, &engine->catalog,
                  (struct follower_hooks){adopt_rules, note_outbox_gap, engine});
    transaction_init(&engine->follower.transaction, engine->config->state_dir, engine->rules->count);
}

/* A stream that never runs dry would never wait, and so never let the engine tend anything else. */
static void yield(struct follower *follower)
{
    int64_t now_ms = clock_coarse_ms();
    if (now_ms < follower->yield_ms)
        return;
    follower->yield_ms = now_ms + YIELD_EVERY_MS;
    wait_ms(0);
}

static bool send_effects(void *context, struct slice effects)
{
    struct engine *engine = context;
    yield(&engine->follower);
    return !engine->dispatch.abandon && dispatch_effects(&engine->dispatch, effects);
}

static void owe_doubts(struct engine *engine)
{
    struct effect doubt;
    char cause[512];
    for (struct slice rest = buf_slice(&engine->follower.transaction.doubts); effect_next(&rest, &doubt);) {
        snprintf(cause, sizeof cause, "%.*s", SLICE_ARGS(doubt.value));
        routes_owe_rule(&engine->routes, doubt.origin, cause);
    }
}

/* An abandoned group stays open, so that no checkpoint passes it. */
static bool end_group(struct engine *engine, struct error *error)
{
    struct follower *follower = &engine->follower;
    struct transaction *transaction = &follower->transaction;
    follower->advances += coordinate_before(follower->last_at, follower->decoder.position.at);
    follower->last_at = follower->decoder.position.at;
    follower->map_count = 0;
    timeline_step(&engine->timeline, &follower->decoder.position);
    engine->timeline.bars_checkpoint = transaction->prepared_outboxes > 0;
    engine->dispatch.open_sequence = engine->timeline.sequence;
    if (!spool_read(&transaction->effects, send_effects, engine, error)) {
        transaction_doubt_all(transaction, error->text);
        transaction->lost_outbox = transaction->lost_outbox || transaction->has_outbox;
    }
    if (engine->dispatch.abandon)
        return FAIL(error, "stopping");
    owe_doubts(engine);
    sync_note_group(engine); /* before a definition is read, for which the commit of a DDL would have to return */
    if (transaction->lost_outbox)
        routes_note_gap(&engine->routes, "a transaction with outbox entries was more than stoker could hold");
    transaction->lost_outbox = false;
    transaction_clear(transaction);
    bool ended = !follower->tables_stale || definitions_read(engine, error);
    engine->dispatch.open_sequence = 0;
    return ended;
}

enum follow_result follow_event(struct engine *engine, struct slice event, struct error *error)
{
    struct follower *follower = &engine->follower;
    enum decode_result result;
    decoder_feed(&follower->decoder, event);
    for (struct item item; (result = decoder_next(&follower->decoder, &item, error)) == DECODE_ITEM;) {
        if (!follower_gather(follower, &item, error) || (item.ends_group && !end_group(engine, error)))
            return FOLLOW_FAILED;
        if (item.ends_group || item.kind == ITEM_ROWS)
            yield(follower);
    }
    if (result != DECODE_EMPTY)
        return FOLLOW_UNREADABLE;
    if (follower->decoder.in_group)
        return FOLLOW_DONE;
    follower_retry(follower);
    return !follower->tables_stale || definitions_read(engine, error) ? FOLLOW_DONE : FOLLOW_FAILED;
}
