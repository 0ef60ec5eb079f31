#include "engine/attach.h"

#include "base/log.h"
#include "check/admission.h"
#include "core/restored.h"
#include "engine/arrival.h"
#include "engine/engine.h"
#include "engine/fences.h"

enum { REWIND_MARGIN_S = 60 };

/* On a worker. At the first attach, it fails if a rule that the checkpoint does not know does not fit its table. */
static bool read_definitions(struct engine *engine, struct error *error)
{
    struct arrival *arrival = engine->replica.attach.arrival;
    return capture_ask(engine->capture, arrival->sql, error) &&
           (capture_has_definitions(engine->capture) ||
            admission_check(engine->config, arrival->sql, &arrival->server, capture_catalog(engine->capture),
                            &engine->resumed, &arrival->held, error));
}

/*
 * Moves `from` to the end of the binlog, or to the start of its newest file. That file's rows only say which keys to
 * read again. Those from well before the last transaction that was seen are skipped.
 */
static void jump(struct engine *engine, struct arrival *arrival)
{
    uint32_t timestamp = arrival->from.timestamp;
    position_copy(&arrival->from, &arrival->end);
    arrival->from.timestamp = timestamp;
    arrival->moves = arrival->loses_commits = true;
    if (arrival->jump == JUMP_TO_END)
        return;
    gtid_set_free(&arrival->from.gtids);
    arrival->from.has_gtids = false;
    position_set_offset(&arrival->from, FIRST_OFFSET);
    capture_skip(engine->capture, timestamp > REWIND_MARGIN_S ? timestamp - REWIND_MARGIN_S : 0, arrival->end.at);
}

static void resync_everything(struct engine *engine, struct arrival *arrival)
{
    replica_set_on_record(engine, false);
    engine->replica.attach.rewound = arrival->jump == JUMP_TO_FILE_START;
    capture_skip(engine->capture, 0, (struct binlog_offset){0});
    if (arrival->jump != JUMP_NONE)
        jump(engine, arrival);
    core_cancel_reads(engine->core);
    core_discard_hidden(engine->core, arrival->cause.detail);
    if (arrival->loses_commits)
        capture_forget_prepared(engine->capture);
    if (arrival->loses_commits || (arrival->moves && core_needs_replay(engine->core)))
        core_note_outbox_gap(engine->core, arrival->cause.detail);
    core_resync(engine->core, &(struct resync_request){EVERY_RULE, arrival->cause});
}

/* The checkpoint stays at the same commit, so the second and late passes of the former server's commits still come. */
static void switch_without_resync(struct engine *engine, const struct arrival *arrival)
{
    log_info("the source is now the server at %s, which has every commit of the last, so nothing is resynced",
             arrival->server.login.address.text);
    replica_set_on_record(engine, false);
    core_change_server(engine->core);
    recovery_change_server(engine);
}

static void position_capture(struct engine *engine, struct arrival *arrival, struct binlog_offset saved)
{
    if (!arrival->from.has_gtids) /* the stream will get them from the head of a file, which omits those of a dump */
        gtid_set_add_all(&arrival->from.gtids, &arrival->signs.purged);
    capture_seek(engine->capture, &arrival->from);
    capture_restart(engine->capture, &arrival->server);
    if (arrival->cause.detail[0])
        capture_invalidate_all(engine->capture, &arrival->cause);
    if (arrival->restarted)
        capture_note_server_restart(engine->capture, arrival->stopped_cleanly);
    if (arrival->switches)
        capture_change_server(engine->capture, saved, arrival->end.at);
}

static void arrive(struct engine *engine, struct arrival *arrival)
{
    struct replica *replica = &engine->replica;
    struct attach *attach = &replica->attach;
    bool moved = strcmp(arrival->server.login.address.text, replica->server.login.address.text) != 0 ||
                 arrival->server.gtids != replica->server.gtids;
    struct binlog_offset saved = core_status(engine->core).saved->at;
    attach->rewound = attach->rewound && offset_before(arrival->from.at, attach->binlog_end);
    if (arrival->cause.detail[0])
        resync_everything(engine, arrival);
    else if (arrival->switches)
        switch_without_resync(engine, arrival);
    position_capture(engine, arrival, saved);
    replica->server = arrival->server;
    attach->binlog_end = arrival->end.at;
    attach->jump = JUMP_NONE;
    if (arrival->switches)
        attach->unreadable_at = (struct binlog_offset){0};
    attach->refusal.text[0] = attach->successor[0] = '\0';
    attach->refusal_is_saved = false;
    read_runner_set_server(engine->reads, &replica->server);
    bool needs_fences = moved || !replica->is_on_record;
    if (needs_fences)
        fences_restart(engine);
    core_attach(engine->core, &arrival->from, arrival->end.at, arrival->moves);
    if (needs_fences)
        fences_sample_end(engine, &arrival->end);
    if (!replica->is_on_record)
        core_postpone_resyncs(engine->core, arrival->end.at);
}

static void on_saved(struct engine *engine)
{
    replica_set_on_record(engine, true);
    replica_open_stream(engine);
}

static void on_definitions(struct engine *engine)
{
    struct attach *attach = &engine->replica.attach;
    if (!capture_has_definitions(engine->capture))
        core_hold_routes(engine->core, &attach->arrival->held);
    apply_definitions(engine);
    attach_end(attach);
    if (engine->replica.is_on_record)
        replica_open_stream(engine);
    else
        replica_save(engine, on_saved);
}

static void on_refusal_saved(struct engine *engine)
{
    engine->replica.attach.refusal_is_saved = true;
    replica_disconnect(engine, &engine->replica.attach.arrival->failure);
}

/* The server's binlog is incomplete while it is refused, and stoker may be restarted before that is put right. */
static void save_refusal(struct engine *engine, const struct arrival *arrival)
{
    engine->replica.attach.refusal = arrival->refusal;
    replica_set_on_record(engine, false);
    core_resync(engine->core,
                &(struct resync_request){EVERY_RULE, resync_cause_printf(RESYNC_SOURCE, "%s", arrival->refusal.text)});
    replica_leave(engine, &arrival->failure); /* so that this stays the reason, even if the save fails */
    replica_save(engine, on_refusal_saved);
}

static void on_server_chosen(struct engine *engine)
{
    struct arrival *arrival = engine->replica.attach.arrival;
    if (arrival->refusal.text[0]) {
        save_refusal(engine, arrival);
        return;
    }
    arrive(engine, arrival);
    replica_run_step(engine, REPLICA_ATTACHING, read_definitions, on_definitions);
}

void attach_begin(struct engine *engine)
{
    engine->replica.attach.arrival = arrival_new(engine);
    replica_run_step(engine, REPLICA_ATTACHING, arrival_judge, on_server_chosen);
}

void attach_end(struct attach *attach)
{
    arrival_free(attach->arrival);
    attach->arrival = NULL;
}

/* A rewind that meets trouble before it is back at the end is not tried again. */
void attach_plan_jump(struct engine *engine, enum jump jump, const char *what, const struct error *error)
{
    struct attach *attach = &engine->replica.attach;
    bool is_rewinding = attach->rewound && offset_before(engine->replica.apply.commits.end.at, attach->binlog_end);
    attach->jump = is_rewinding ? JUMP_TO_END : jump;
    attach->jump_cause = resync_cause_printf(RESYNC_BINLOG, "%s: %.220s", what, error->text);
}

void attach_note_unreadable(struct engine *engine, const struct error *error)
{
    struct attach *attach = &engine->replica.attach;
    struct binlog_offset at = capture_position(engine->capture)->at;
    if (attach->unreadable_at.offset && !offset_before(attach->unreadable_at, at))
        attach_plan_jump(engine, JUMP_TO_END, "an unreadable event in the binlog", error);
    attach->unreadable_at = at;
}
