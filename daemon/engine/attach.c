#include "engine/attach.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "check/settings.h"
#include "engine/causes.h"
#include "engine/definitions.h"

enum { REWIND_MARGIN_S = 60 };

struct arrival {
    struct server server;
    struct position end;
    struct unlogged_signs signs; /* only the purged GTIDs, and only on a server that has such */
    struct position from;        /* where the stream goes on */
    enum jump jump;
    bool restarted;
    bool moves;      /* `from` is not the position that the stream had */
    bool loses;      /* commits, for certain: the stream skips some, or the server lacks some that were applied */
    bool may_load;   /* a dump may be loading */
    char cause[320]; /* of a resync of everything; empty if the stream simply continues */
};

/* An offset means nothing on another server, but a GTID does, if that server has had it and did not number it itself.
 */
static void change_server(struct arrival *arrival)
{
    struct position *from = &arrival->from;
    const struct gtid_set *theirs = &arrival->end.gtids;
    snprintf(arrival->cause, sizeof arrival->cause, "a change of source server, to the one at %s",
             arrival->server.login.address.text);
    if (!from->has_gtids || !arrival->end.has_gtids || from->gtids.mariadb != theirs->mariadb ||
        arrival->server.cluster.has_local_gtids || (theirs->mariadb && !gtid_set_covers(theirs, &from->gtids))) {
        arrival->jump = JUMP_TO_FILE_START;
        return;
    }
    arrival->moves = true;
    arrival->loses = !gtid_set_covers(theirs, &from->gtids);
    if (!arrival->loses)
        snprintf(arrival->cause, sizeof arrival->cause, CAUSE_NEW_SOURCE ", to %.260s",
                 arrival->server.login.address.text);
    if (!theirs->mariadb)
        gtid_set_intersect(&from->gtids, theirs);
    position_move(from, slice_of(""), 0);
}

static void lose_position(struct arrival *arrival, const char *what)
{
    snprintf(arrival->cause, sizeof arrival->cause, "a gap in the binlog: %.200s %s", arrival->from.file, what);
    arrival->jump = JUMP_TO_FILE_START;
}

static void skip_unlogged(struct arrival *arrival)
{
    snprintf(arrival->cause, sizeof arrival->cause, CAUSE_UNLOGGED_GTIDS);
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
    if (coordinate_before(arrival->end.at, from->at)) {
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

static bool judge(const struct feed *feed, struct arrival *arrival, struct error *error)
{
    const struct server *server = &arrival->server;
    arrival->from.has_gtids = arrival->from.has_gtids && server->gtids;
    if (!feed->server.identity[0]) {
        position_copy(&arrival->from, &arrival->end);
        arrival->from.timestamp = (uint32_t)time(NULL);
        arrival->moves = true;
        return true;
    }
    if (!server_is(server, feed->server.identity)) {
        change_server(arrival);
        return true;
    }
    if (feed->jump != JUMP_NONE) {
        arrival->jump = feed->jump;
        snprintf(arrival->cause, sizeof arrival->cause, "%s", feed->jump_cause);
        return true;
    }
    if (feed->refusal.text[0])
        snprintf(arrival->cause, sizeof arrival->cause, "for a while, %.280s", feed->refusal.text);
    bool restarted = arrival->restarted = llabs(server->started - feed->server.started) > 1;
    arrival->server.durable = server->durable && (restarted || feed->server.durable);
    if (restarted && !(server->durable && feed->server.durable))
        snprintf(arrival->cause, sizeof arrival->cause,
                 CAUSE_RESTART ", as its sync_binlog or innodb_flush_log_at_trx_commit is not 1");
    if (restarted && server->cluster.kind == CLUSTER_GALERA)
        snprintf(arrival->cause, sizeof arrival->cause,
                 "a restart of a Galera node, which may have been sent a state transfer that is not in its binlog");
    return check_binlog(arrival, error);
}

/* After a jump there is no telling whether the purged GTIDs came from a dump, as they do after a reset and a load. */
static bool expect_load(struct engine *engine, const struct arrival *arrival, struct error *error)
{
    bool may_load = arrival->may_load || (arrival->jump != JUMP_NONE && arrival->signs.purged.count > 0);
    return !may_load || loads_expect(engine, arrival->signs.now, error);
}

/* The rows of a rewound file are only hints, and those from before the last transaction seen are not even that. */
static void jump(struct engine *engine, struct arrival *arrival)
{
    uint32_t timestamp = arrival->from.timestamp;
    position_copy(&arrival->from, &arrival->end);
    arrival->from.timestamp = timestamp;
    arrival->moves = arrival->loses = true;
    if (arrival->jump == JUMP_TO_END)
        return;
    gtid_set_free(&arrival->from.gtids);
    arrival->from.has_gtids = false;
    position_set_offset(&arrival->from, FIRST_OFFSET);
    engine->follower.skip_before = timestamp > REWIND_MARGIN_S ? timestamp - REWIND_MARGIN_S : 0;
    engine->follower.skip_until = arrival->end.at;
}

static void break_with_the_past(struct engine *engine, struct arrival *arrival)
{
    struct feed *feed = &engine->feed;
    feed->on_record = false;
    engine->catalog.lacks_tables = true;
    feed->rewound = arrival->jump == JUMP_TO_FILE_START;
    engine->follower.skip_before = 0;
    if (arrival->jump != JUMP_NONE)
        jump(engine, arrival);
    engine_cancel_jobs(engine);
    if (arrival->loses)
        transaction_forget_prepared(&engine->follower.transaction);
    for (size_t i = 0; i < engine->catalog.table_count; i++)
        catalog_distrust(&engine->catalog, engine->catalog.tables[i], arrival->cause);
    if (arrival->loses || (arrival->moves && engine->dispatch.owes_replay))
        routes_note_gap(&engine->routes, arrival->cause);
    routes_owe_all(&engine->routes, arrival->cause);
}

static void arrive(struct engine *engine, struct arrival *arrival)
{
    struct feed *feed = &engine->feed;
    bool moved = strcmp(arrival->server.login.address.text, feed->server.login.address.text) != 0 ||
                 arrival->server.gtids != feed->server.gtids;
    if (!engine->catalog.rules)
        catalog_init(&engine->catalog, engine->rules, &arrival->server);
    if (arrival->cause[0])
        break_with_the_past(engine, arrival);
    if (!arrival->from.has_gtids) /* the stream will get them from the head of a file, which omits those of a dump */
        gtid_set_add_all(&arrival->from.gtids, &arrival->signs.purged);
    feed->server = arrival->server;
    feed->end_at_attach = engine->dispatch.backlog_end = arrival->end.at;
    feed->restarted = feed->restarted || arrival->restarted;
    feed->jump = JUMP_NONE;
    feed->refusal.text[0] = '\0';
    feed->refusal_is_saved = false;
    position_copy(&engine->follower.decoder.position, &arrival->from);
    if (moved || !feed->on_record)
        timeline_watch(&engine->timeline, &feed->server);
    if (arrival->moves) {
        engine->dispatch.owes_replay = false;
        timeline_rebase(&engine->timeline, &arrival->from);
        progress_rebase(&engine->progress, &arrival->from);
    }
    for (uint32_t i = 0; !feed->on_record && i < engine->routes.count; i++)
        routes_defer(&engine->routes, i, NULL, arrival->end.at);
}

/* The server's binlog is incomplete while it is refused, and stoker may be restarted before that is put right. */
static void note_refusal(struct engine *engine, const struct error *refusal)
{
    struct feed *feed = &engine->feed;
    struct error error;
    if (feed->refusal_is_saved)
        return;
    feed->refusal = *refusal;
    feed->on_record = false;
    routes_owe_all(&engine->routes, refusal->text);
    feed->refusal_is_saved = progress_save_debts(&engine->progress, &error);
    if (!feed->refusal_is_saved)
        log_error("%s", error.text);
}

static void name_every_setting(const struct engine *engine, struct sql *sql, const struct server *server,
                               struct error *error)
{
    struct problems problems = {.path = engine->reloader->path};
    settings_check(sql, server, engine->config, &problems);
    problems_conclude(&problems, error);
    problems_free(&problems);
}

static bool check(struct engine *engine, struct sql *sql, const struct server *server, struct error *error)
{
    if (server_check(sql, server, engine->config, error))
        return true;
    if (error->kind == ERROR_REFUSED && !error->code && server_is(server, engine->feed.server.identity))
        note_refusal(engine, error);
    if (error->kind == ERROR_REFUSED && server->another_is_down) {
        error->kind = ERROR_PASSING;
        error_prefix(error, "waiting for another host of the source, which is down");
    }
    if (error->kind == ERROR_REFUSED && !error->code && !engine->feed.ever_streamed)
        name_every_setting(engine, sql, server, error);
    return false;
}

bool attach(struct engine *engine, struct error *error)
{
    struct feed *feed = &engine->feed;
    struct arrival arrival = {0};
    position_copy(&arrival.from, engine->routes.position);
    const struct server *preferred = engine->standby.lease ? &engine->standby.news.server : &feed->server;
    struct sql *sql = server_choose(engine->config, preferred->identity, &arrival.server, error);
    bool attached = sql && check(engine, sql, &arrival.server, error) &&
                    server_end(sql, &arrival.server, &arrival.end, error) &&
                    (!unlogged_has_signs(&arrival.server) || unlogged_read_purged(sql, &arrival.signs, error)) &&
                    judge(feed, &arrival, error) && expect_load(engine, &arrival, error);
    if (attached)
        arrive(engine, &arrival);
    attached = attached && definitions_reload(engine, sql, error) &&
               (feed->on_record || (feed->on_record = progress_save_debts(&engine->progress, error)));
    sql_close(sql);
    position_free(&arrival.from);
    position_free(&arrival.end);
    unlogged_free(&arrival.signs);
    return attached;
}
