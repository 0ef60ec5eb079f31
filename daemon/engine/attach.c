#include "engine/attach.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "check/admission.h"
#include "check/settings.h"
#include "engine/engine.h"
#include "engine/fences.h"

enum { REWIND_MARGIN_S = 60 };

struct arrival {
    char preferred[SERVER_IDENTITY_SIZE];
    struct sql *sql;
    struct server server;
    struct position end;
    struct unlogged_signs signs; /* only the purged GTIDs, and only on a server that has such */
    struct position from;        /* where the stream goes on */
    enum jump jump;
    bool restarted;
    bool moves;                /* `from` is not the position that the stream had */
    bool loses_commits;        /* for certain: the stream skips some, or the server lacks some that were applied */
    bool may_load;             /* a dump may be loading */
    struct resync_cause cause; /* of a resync of everything; it has no detail if the stream simply continues */
    struct route_names held;
    /* If the server that was being followed has stopped logging what stoker needs: that, and the attach's error. */
    struct error refusal, failure;
};

/* On a worker: choosing a server, and judging the position there */

/* An offset means nothing on another server, but a GTID does, if that server has had it and did not number it itself.
 */
static void change_server(struct arrival *arrival)
{
    struct position *from = &arrival->from;
    const struct gtid_set *theirs = &arrival->end.gtids;
    const char *address = arrival->server.login.address.text;
    arrival->cause = resync_cause_printf(RESYNC_SOURCE, "a change of source server, to the one at %s", address);
    if (!from->has_gtids || !arrival->end.has_gtids || from->gtids.mariadb != theirs->mariadb ||
        arrival->server.cluster.has_local_gtids || (theirs->mariadb && !gtid_set_covers(theirs, &from->gtids))) {
        arrival->jump = JUMP_TO_FILE_START;
        return;
    }
    arrival->moves = true;
    arrival->loses_commits = !gtid_set_covers(theirs, &from->gtids);
    if (!arrival->loses_commits)
        arrival->cause = resync_cause_printf(RESYNC_SOURCE_SWITCHED, "%s, to %s",
                                             RESYNC_REASONS[RESYNC_SOURCE_SWITCHED].text, address);
    if (!theirs->mariadb)
        gtid_set_intersect(&from->gtids, theirs);
    position_move(from, slice_of(""), 0);
}

static void lose_position(struct arrival *arrival, const char *what)
{
    arrival->cause = resync_cause_printf(RESYNC_BINLOG, "a gap in the binlog: %.200s %s", arrival->from.file, what);
    arrival->jump = JUMP_TO_FILE_START;
}

static void skip_unlogged(struct arrival *arrival)
{
    arrival->cause = loads_cause();
    gtid_set_add_all(&arrival->from.gtids, &arrival->signs.purged);
    arrival->may_load = true;
}

static bool lacks_purged(const struct arrival *arrival)
{
    return arrival->from.has_gtids && !gtid_set_covers(&arrival->from.gtids, &arrival->signs.purged);
}

/*
 * With GTIDs a purged file may have held nothing new, and the server will say if it did. While the position's file is
 * there, purged GTIDs that the position lacks were never in the binlog, and the stream can go on after them.
 */
static bool check_binlog(struct arrival *arrival, struct error *error)
{
    const struct position *from = &arrival->from;
    uint32_t created;
    if (!from->file[0])
        return true;
    if (offset_before(arrival->end.at, from->at)) {
        lose_position(arrival, "was reset or cut short");
        return true;
    }
    if (!stream_file_created(&arrival->server, from->file, &created, error))
        return false;
    if (created && from->file_created && created != from->file_created)
        lose_position(arrival, "was reset, and is now another file");
    else if (!created && !from->has_gtids)
        lose_position(arrival, "was purged");
    else if (created && lacks_purged(arrival))
        skip_unlogged(arrival);
    return true;
}

static void check_restart(const struct server *before, struct arrival *arrival)
{
    struct server *server = &arrival->server;
    arrival->restarted = llabs(server->started - before->started) > 1;
    if (!arrival->restarted)
        server->durable = server->durable && before->durable;
    else if (server->cluster.kind == CLUSTER_GALERA)
        arrival->cause = resync_cause_printf(
            RESYNC_SOURCE,
            "a restart of a Galera node, which may have been sent a state transfer that is not in its binlog");
    else if (!server->durable || !before->durable)
        arrival->cause = resync_cause_printf(RESYNC_SOURCE_RESTARTED,
                                             "%s, as its sync_binlog or innodb_flush_log_at_trx_commit is not 1",
                                             RESYNC_REASONS[RESYNC_SOURCE_RESTARTED].text);
}

static bool judge(const struct replica *replica, struct arrival *arrival, struct error *error)
{
    const struct attach *attach = &replica->attach;
    arrival->from.has_gtids = arrival->from.has_gtids && arrival->server.gtids;
    if (!replica->server.identity[0]) {
        position_copy(&arrival->from, &arrival->end);
        arrival->from.timestamp = (uint32_t)time(NULL);
        arrival->moves = true;
        return true;
    }
    if (!server_is(&arrival->server, replica->server.identity)) {
        change_server(arrival);
        return true;
    }
    if (attach->jump != JUMP_NONE) {
        arrival->jump = attach->jump;
        arrival->cause = attach->jump_cause;
        return true;
    }
    if (attach->refusal.text[0])
        arrival->cause = resync_cause_printf(RESYNC_SOURCE, "for a while, %s", attach->refusal.text);
    check_restart(&replica->server, arrival);
    return check_binlog(arrival, error);
}

/* After a jump there is no telling whether the purged GTIDs came from a dump, as they do after a reset and a load. */
static bool expect_load(struct engine *engine, const struct arrival *arrival, struct error *error)
{
    bool may_load = arrival->may_load || (arrival->jump != JUMP_NONE && arrival->signs.purged.count > 0);
    return !may_load || loads_expect(engine, arrival->signs.now, error);
}

static void name_every_setting(const struct engine *engine, const struct arrival *arrival, struct error *error)
{
    struct problems problems = {.path = engine->reloader->path};
    settings_check(arrival->sql, &arrival->server, engine->config, &problems);
    problems_conclude(&problems, error);
    problems_free(&problems);
}

static bool check_server(const struct engine *engine, struct arrival *arrival, struct error *error)
{
    const struct server *server = &arrival->server;
    if (server_check(arrival->sql, server, engine->config, error))
        return true;
    if (error->kind == ERROR_REFUSED && !error->code && server_is(server, engine->replica.server.identity))
        arrival->refusal = *error;
    if (error->kind == ERROR_REFUSED && server->another_is_down) {
        error->kind = ERROR_TRANSIENT;
        error_prefix(error, "waiting for another host of the source, which is down");
    }
    if (error->kind == ERROR_REFUSED && !error->code && !engine->replica.ever_streamed)
        name_every_setting(engine, arrival, error);
    return false;
}

/* A refusal counts as success here, as the continuation has to save it. */
static bool choose_server(struct engine *engine, struct error *error)
{
    struct arrival *arrival = engine->replica.attach.arrival;
    struct server *server = &arrival->server;
    if (!(arrival->sql = server_choose(engine->config, arrival->preferred, server, error)))
        return false;
    if (!check_server(engine, arrival, error)) {
        arrival->failure = *error;
        return arrival->refusal.text[0] && !engine->replica.attach.refusal_is_saved;
    }
    return server_end(arrival->sql, server, &arrival->end, error) &&
           (!unlogged_has_signs(server) || unlogged_read_purged(arrival->sql, &arrival->signs, error)) &&
           judge(&engine->replica, arrival, error) && expect_load(engine, arrival, error);
}

/* At the first attach, fails if a rule that the checkpoint does not know does not fit its table. */
static bool read_definitions(struct engine *engine, struct error *error)
{
    struct arrival *arrival = engine->replica.attach.arrival;
    return capture_ask(engine->capture, arrival->sql, error) &&
           (capture_has_definitions(engine->capture) ||
            admission_check(engine->config, arrival->sql, &arrival->server, capture_catalog(engine->capture),
                            &engine->resumed, &arrival->held, error));
}

/* On the loop: acting on what the worker has found */

/* The rows of a rewound file are only hints, and those from before the last transaction seen are not even that. */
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
    if (arrival->loses_commits)
        capture_forget_prepared(engine->capture);
    if (arrival->loses_commits || (arrival->moves && core_needs_replay(engine->core)))
        core_note_outbox_gap(engine->core, arrival->cause.detail);
    core_resync(engine->core, &(struct resync_request){EVERY_RULE, arrival->cause});
}

static void position_capture(struct engine *engine, struct arrival *arrival)
{
    if (!arrival->from.has_gtids) /* the stream will get them from the head of a file, which omits those of a dump */
        gtid_set_add_all(&arrival->from.gtids, &arrival->signs.purged);
    capture_seek(engine->capture, &arrival->from);
    capture_restart(engine->capture, &arrival->server);
    if (arrival->cause.detail[0])
        capture_invalidate_all(engine->capture, &arrival->cause);
    if (arrival->restarted)
        capture_note_server_restart(engine->capture);
}

static void arrive(struct engine *engine, struct arrival *arrival)
{
    struct replica *replica = &engine->replica;
    struct attach *attach = &replica->attach;
    bool moved = strcmp(arrival->server.login.address.text, replica->server.login.address.text) != 0 ||
                 arrival->server.gtids != replica->server.gtids;
    attach->rewound = attach->rewound && offset_before(arrival->from.at, attach->binlog_end);
    if (arrival->cause.detail[0])
        resync_everything(engine, arrival);
    position_capture(engine, arrival);
    replica->server = arrival->server;
    attach->binlog_end = arrival->end.at;
    attach->jump = JUMP_NONE;
    attach->refusal.text[0] = '\0';
    attach->refusal_is_saved = false;
    read_runner_set_server(engine->reads, &replica->server);
    if (moved || !replica->is_on_record)
        fences_restart(engine);
    core_attach(engine->core, &arrival->from, arrival->end.at, arrival->moves);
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
    struct arrival *arrival = engine->replica.attach.arrival = xcalloc(1, sizeof *arrival);
    const struct server *preferred = engine->standby.lease ? &engine->standby.lock.server : &engine->replica.server;
    memcpy(arrival->preferred, preferred->identity, sizeof arrival->preferred);
    position_copy(&arrival->from, capture_position(engine->capture));
    replica_run_step(engine, REPLICA_ATTACHING, choose_server, on_server_chosen);
}

void attach_end(struct attach *attach)
{
    struct arrival *arrival = attach->arrival;
    if (!arrival)
        return;
    sql_close(arrival->sql);
    position_free(&arrival->from);
    position_free(&arrival->end);
    unlogged_free(&arrival->signs);
    free(arrival->held.hashes);
    free(arrival);
    attach->arrival = NULL;
}

/* A rewind that meets trouble before it is back at the end is not tried again. */
void attach_plan_jump(struct engine *engine, enum jump jump, const char *what, const struct error *error)
{
    struct attach *attach = &engine->replica.attach;
    bool is_rewinding = attach->rewound && offset_before(engine->replica.apply.at, attach->binlog_end);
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
