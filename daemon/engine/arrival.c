#include "engine/arrival.h"

#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "check/settings.h"
#include "engine/engine.h"
#include "engine/switchover.h"

enum { MAX_RESTART_MS = 600000 };

static const char *preferred_identity(const struct engine *engine)
{
    const struct replica *replica = &engine->replica;
    if (engine->standby.lease)
        return engine->standby.lock.server.identity;
    return replica->attach.successor[0] ? replica->attach.successor : replica->server.identity;
}

struct arrival *arrival_new(const struct engine *engine)
{
    struct arrival *arrival = xcalloc(1, sizeof *arrival);
    const struct attach *attach = &engine->replica.attach;
    memcpy(arrival->preferred, preferred_identity(engine), sizeof arrival->preferred);
    position_copy(&arrival->from, capture_position(engine->capture));
    position_copy(&arrival->furthest, core_furthest_position(engine->core));
    if (engine->fence_count > 0)
        fence_last_commit(engine->fences[0], &arrival->last_seen);
    arrival->can_switch = core_can_change_server(engine->core) && attach->jump == JUMP_NONE &&
                          !attach->refusal.text[0] &&
                          !(attach->rewound && offset_before(arrival->from.at, attach->binlog_end));
    arrival->lag_ms = engine->replica.ever_streamed ? core_status(engine->core).stream_lag_ms : INT64_MAX;
    return arrival;
}

void arrival_free(struct arrival *arrival)
{
    if (!arrival)
        return;
    sql_close(arrival->sql);
    position_free(&arrival->from);
    position_free(&arrival->end);
    position_free(&arrival->furthest);
    last_commit_free(&arrival->last_seen);
    unlogged_free(&arrival->signs);
    free(arrival->held.hashes);
    free(arrival);
}

/* An offset means nothing on another server. A GTID does, unless that server numbers the transactions by itself. */
static bool judge_loss(const struct engine *engine, struct arrival *arrival, enum switchover_loss *loss,
                       struct error *error)
{
    const struct position *from = &arrival->from;
    struct switchover switchover = {engine->config, &engine->replica.server, &arrival->server,   arrival->sql,
                                    from,           &arrival->furthest,      &arrival->last_seen};
    if (!from->has_gtids || !arrival->end.has_gtids || from->gtids.mariadb != arrival->server.mariadb ||
        arrival->server.cluster.has_local_gtids) {
        arrival->jump = JUMP_TO_FILE_START;
        return true;
    }
    /* The end is read again, so that it lies after every commit that the server was found to have. */
    return switchover_judge(&switchover, loss, error) &&
           server_end(arrival->sql, &arrival->server, &arrival->end, error) &&
           fence_await(arrival->sql, &arrival->end, clock_ms(), &(bool){false}, error);
}

/*
 * A source that is down may only be restarting, which costs less than a move to its replica would. That can take longer
 * than max_lag, but no key is waiting for a replica that has only the commits that were read.
 */
static bool can_wait(const struct engine *engine, const struct arrival *arrival)
{
    bool has_unread = arrival->jump != JUMP_NONE || !gtid_set_covers(&arrival->from.gtids, &arrival->end.gtids);
    return arrival->server.read_only && arrival->server.another_is_down &&
           (arrival->lag_ms < engine->config->max_lag_ms || (!has_unread && arrival->lag_ms < MAX_RESTART_MS));
}

static bool change_server(const struct engine *engine, struct arrival *arrival, struct error *error)
{
    const struct server *server = &arrival->server;
    const char *address = server->login.address.text;
    enum switchover_loss loss = LOSES_POSITION;
    if (!judge_loss(engine, arrival, &loss, error))
        return false;
    arrival->switches = true;
    if (loss != LOSES_NOTHING && can_wait(engine, arrival))
        return FAIL(error, "waiting for a host of the source that is down, or for %s to become writable", address);
    if (loss == MAY_LOSE_COMMITS)
        arrival->cause = resync_cause_printf(RESYNC_SOURCE_SWITCHED, "%s, to the one at %s",
                                             RESYNC_REASONS[RESYNC_SOURCE_SWITCHED].text, address);
    else if (loss != LOSES_NOTHING || !arrival->can_switch)
        arrival->cause = resync_cause_printf(RESYNC_SOURCE, "a change of source server, to the one at %s", address);
    if (loss == LOSES_POSITION && server->mariadb)
        arrival->jump = JUMP_TO_FILE_START;
    if (arrival->jump != JUMP_NONE)
        return true;
    arrival->moves = arrival->cause.detail[0];
    arrival->loses_commits = loss == LOSES_CHANGES || loss == LOSES_POSITION;
    if (!server->mariadb)
        gtid_set_intersect(&arrival->from.gtids, &arrival->end.gtids);
    position_forget_offset(&arrival->from);
    return true;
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

static bool check_restart(const struct server *before, struct arrival *arrival, struct error *error)
{
    struct server *server = &arrival->server;
    arrival->restarted = server_has_restarted(server, before);
    if (!arrival->restarted) {
        server->durable = server->durable && before->durable;
        return true;
    }
    if (!continuity_stopped_cleanly(server, &arrival->furthest, arrival->end.at, &arrival->stopped_cleanly, error))
        return false;
    if (server->cluster.kind == CLUSTER_GALERA)
        arrival->cause = resync_cause_printf(
            RESYNC_SOURCE,
            "a restart of a Galera node, which may have been sent a state transfer that is not in its binlog");
    else if (!arrival->stopped_cleanly && !(server->durable && before->durable))
        arrival->cause = resync_cause_printf(
            RESYNC_SOURCE_RESTARTED,
            "%s, as its binlog shows no clean shutdown, and its sync_binlog or innodb_flush_log_at_trx_commit is not 1",
            RESYNC_REASONS[RESYNC_SOURCE_RESTARTED].text);
    return true;
}

static bool judge_position(const struct engine *engine, struct arrival *arrival, struct error *error)
{
    const struct replica *replica = &engine->replica;
    const struct attach *attach = &replica->attach;
    arrival->from.has_gtids = arrival->from.has_gtids && arrival->server.gtids;
    if (!replica->server.identity[0]) {
        position_copy(&arrival->from, &arrival->end);
        arrival->from.timestamp = (uint32_t)time(NULL);
        arrival->moves = true;
        return true;
    }
    if (!server_is(&arrival->server, replica->server.identity))
        return change_server(engine, arrival, error);
    if (attach->jump != JUMP_NONE) {
        arrival->jump = attach->jump;
        arrival->cause = attach->jump_cause;
        return true;
    }
    if (attach->refusal.text[0])
        arrival->cause = resync_cause_printf(RESYNC_SOURCE, "for a while, %s", attach->refusal.text);
    return check_restart(&replica->server, arrival, error) && check_binlog(arrival, error);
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

bool arrival_judge(struct engine *engine, struct error *error)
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
           judge_position(engine, arrival, error) && expect_load(engine, arrival, error);
}
