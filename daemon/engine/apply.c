#include "engine/apply.h"

#include "base/random.h"
#include "engine/engine.h"

/* A batch of hot keys waits longer: writing every change of those would keep the cache busy for longer still. */
enum { BATCH_MS = 2, HOT_BATCH_MS = 20 };

void apply_free(struct apply *apply)
{
    batch_free(&apply->batch);
    position_free(&apply->commits.end);
}

void apply_restart(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    apply_free(apply);
    *apply = (struct apply){.batch.seed = random_u32()};
    position_copy(&apply->commits.end, capture_position(engine->capture));
}

static void end_transaction(struct engine *engine)
{
    if (engine->replica.apply.is_open)
        core_end_transaction(engine->core);
    engine->replica.apply.is_open = false;
}

/* A semi-synchronous DDL is acknowledged before its table is read, since it holds the table's lock until then. */
static void finish_batch(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    const struct captured *last = apply->has_requests ? capture_transaction(engine->capture) : &(struct captured){0};
    for (size_t i = 0; i < last->request_count; i++)
        core_resync(engine->core, &last->requests[i]);
    if (last->outbox_gap)
        core_note_outbox_gap(engine->core, last->outbox_gap);
    if (apply->has_requests)
        sync_note_position(&engine->sync, last->end);
    if (!last->needs_refresh)
        end_transaction(engine);
    apply->has_requests = false;
}

static enum apply_result offer(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    apply->offered = core_submit(engine->core, apply->offered);
    if (apply->offered.size > 0)
        return APPLY_NEEDS_ROOM;
    batch_clear(&apply->batch);
    if (!apply->is_adding)
        finish_batch(engine);
    return APPLY_MORE;
}

static void open_transaction(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    apply->is_open = true;
    apply->commits.waited_ms = engine->now_ms - apply->batched_ms;
    apply->batched_ms = 0;
    core_begin_transaction(engine->core, &apply->commits);
    if (apply->has_requests && capture_transaction(engine->capture)->commits_xa)
        core_note_xa_commit(engine->core);
    if (apply->has_requests && capture_transaction(engine->capture)->added_rules)
        core_update_rules(engine->core, engine->rules);
}

static enum apply_result submit(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    if (!apply->is_open)
        open_transaction(engine);
    apply->offered = batch_take(&apply->batch);
    return offer(engine);
}

enum apply_result apply_flush(struct engine *engine)
{
    return engine->replica.apply.batched_ms ? submit(engine) : APPLY_MORE;
}

int64_t apply_due_ms(const struct engine *engine, bool has_events)
{
    const struct apply *apply = &engine->replica.apply;
    if (!apply->batched_ms || apply->is_adding)
        return INT64_MAX;
    if (!has_events && !offset_before(apply->commits.end.at, core_binlog_end(engine->core)))
        return 0;
    return apply->batched_ms + (apply->batch.has_hot_keys ? HOT_BATCH_MS : BATCH_MS);
}

/* Requests can arise until the last chunk. A replay is not batched, as the core must see just where it ends. */
static bool has_requests(const struct engine *engine)
{
    const struct captured *transaction = capture_transaction(engine->capture);
    return transaction->request_count > 0 || transaction->outbox_gap || transaction->needs_refresh ||
           transaction->commits_xa || transaction->added_rules || engine->sync.is_wanted ||
           core_is_replaying(engine->core);
}

static enum apply_result add_chunk(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    struct slice chunk;
    bool is_full = capture_next_effects(engine->capture, &chunk) && batch_add(&apply->batch, chunk);
    apply->is_adding = capture_has_effects(engine->capture);
    apply->has_requests = has_requests(engine);
    return is_full || (!apply->is_adding && (apply->is_open || apply->has_requests)) ? submit(engine) : APPLY_MORE;
}

static enum apply_result add_transaction(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    struct commits *commits = &apply->commits;
    const struct captured *transaction = capture_transaction(engine->capture);
    if (!apply->batched_ms) {
        apply->batched_ms = engine->now_ms;
        commits->count = 0;
    }
    if (commits->count == 0)
        commits->first_timestamp = transaction->end->timestamp;
    apply->has_advanced |= offset_before(commits->end.at, transaction->end->at);
    position_copy(&commits->end, transaction->end);
    commits->bars_checkpoint = transaction->bars_checkpoint;
    commits->count += capture_has_effects(engine->capture);
    commits->age_ms = server_age_ms(&engine->replica.server, transaction->logged_ms, engine->now_ms);
    return add_chunk(engine);
}

static enum apply_result step_capture(struct engine *engine)
{
    static const enum apply_result NEEDS[] = {[CAPTURE_ASK] = APPLY_NEEDS_SERVER,
                                              [CAPTURE_CASCADE] = APPLY_NEEDS_CHILDREN,
                                              [CAPTURE_UNREADABLE] = APPLY_UNREADABLE};
    struct apply *apply = &engine->replica.apply;
    enum capture_step step = capture_step(engine->capture, &apply->error);
    if (step == CAPTURE_EVENT_DONE)
        return APPLY_NEEDS_EVENT;
    if (step == CAPTURE_TRANSACTION)
        return add_transaction(engine);
    if (step == CAPTURE_MORE)
        return APPLY_MORE;
    apply->postponed = NEEDS[step];
    return apply_flush(engine);
}

enum apply_result apply_step(struct engine *engine)
{
    struct apply *apply = &engine->replica.apply;
    enum apply_result postponed = apply->postponed;
    if (apply->offered.size > 0)
        return offer(engine);
    if (apply->is_adding)
        return add_chunk(engine);
    apply->postponed = APPLY_MORE;
    return postponed != APPLY_MORE ? postponed : step_capture(engine);
}

/* If its definitions could not be read, the checkpoint has those tables as unknown, and the next attach reads them. */
void apply_end_stream(struct engine *engine)
{
    if (!engine->replica.apply.is_adding && engine->replica.apply.offered.size == 0)
        end_transaction(engine);
}

void apply_definitions(struct engine *engine)
{
    const struct definitions *definitions = capture_take_definitions(engine->capture, &engine->resumed);
    if (!definitions)
        return;
    core_update_rules(engine->core, engine->rules);
    core_bind_rules(engine->core, definitions->plans, definitions->from);
    for (uint32_t rule = 0; rule < definitions->rule_count; rule++)
        if (definitions->redefined[rule])
            core_note_redefinition(engine->core, (struct rule_id){rule});
    for (size_t i = 0; i < definitions->resync_count; i++)
        core_resync_from(engine->core, &definitions->resyncs[i].request, definitions->from);
    end_transaction(engine);
}

static bool ask_server(struct engine *engine, struct error *error)
{
    return capture_ask(engine->capture, NULL, error);
}

static void on_answer(struct engine *engine)
{
    apply_definitions(engine);
    engine->replica.apply.after_asking(engine);
}

void apply_ask_server(struct engine *engine, replica_continuation *then)
{
    engine->replica.apply.after_asking = then;
    replica_run_step(engine, REPLICA_READING_SCHEMA, ask_server, on_answer);
}

static bool follow_cascades(struct engine *engine, struct error *error)
{
    (void)error;
    capture_follow_cascades(engine->capture);
    return true;
}

void apply_follow_cascades(struct engine *engine)
{
    replica_run_step(engine, REPLICA_READING_CHILDREN, follow_cascades, replica_resume);
}
