#include "engine/sync.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/engine.h"

enum { RIVAL_TIMEOUT_MS = 3000, RIVAL_POLL_MS = 200, CACHE_TIMEOUT_MS = 3000, MISS_SHOWN_MS = 10000 };

/*
 * Kills our old dump thread: the server would count it as a second semi-sync replica. With a configured server_id on
 * MariaDB this has to succeed, as displacing that thread can deadlock the server.
 */
static bool end_former_stream(const struct engine *engine, struct sql *sql, struct error *error)
{
    const struct replica *replica = &engine->replica;
    return !(replica->ever_streamed || engine->config->standby) || stream_evict(sql, replica->replica_id, error) ||
           !(replica->server.mariadb && engine->config->source.server_id);
}

/* On a worker. The server counts the stream of a daemon that has just died until it next writes to it. */
static bool ask_server(struct engine *engine, struct error *error)
{
    struct sync *sync = &engine->sync;
    struct sql *sql = server_connect(&engine->replica.server, SQL_QUICK_TIMEOUT_S, error);
    bool asked = sql && end_former_stream(engine, sql, error) && semisync_ask(sql, false, &sync->state, error);
    for (int64_t end_ms = clock_ms() + RIVAL_TIMEOUT_MS;
         asked && sync->is_first && sync->state.has_rivals && clock_ms() < end_ms && work_sleep(RIVAL_POLL_MS);)
        asked = semisync_ask(sql, false, &sync->state, error);
    sql_close(sql);
    if (!asked || !sync->is_first || !sync->state.refusal.text[0])
        return asked;
    *error = sync->state.refusal;
    return false;
}

static void start_watching(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    sync->attached = sync->is_wanted = !sync->state.refusal.text[0];
    sync->watch = semisync_watch_start(&engine->replica.server, sync->attached, &sync->state);
    sync->continuation(engine);
}

static bool caches_have_answered(const struct engine *engine)
{
    return core_is_acknowledged(engine->core, engine->sync.ticket) || engine->now_ms >= engine->sync.deadline_ms ||
           engine->replica.is_leaving;
}

static void on_caches_answered(struct engine *engine)
{
    if (engine->now_ms >= engine->sync.deadline_ms)
        engine->sync.missed_ms = engine->now_ms;
    start_watching(engine);
}

/* The server may take the place where a stream starts as acknowledged, so the caches must first get that far. */
static void on_server_answered(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    if (sync->state.refusal.text[0])
        log_error("streaming without sync: %s", sync->state.refusal.text);
    if (sync->state.refusal.text[0] || !engine->replica.ever_streamed) {
        start_watching(engine);
        return;
    }
    sync->ticket = core_ticket(engine->core);
    sync->deadline_ms = engine->now_ms + CACHE_TIMEOUT_MS;
    replica_await(engine, caches_have_answered, on_caches_answered);
}

void sync_begin(struct engine *engine, replica_continuation *then)
{
    struct sync *sync = &engine->sync;
    if (!engine->config->sync) {
        then(engine);
        return;
    }
    sync->continuation = then;
    sync->is_first = !engine->replica.ever_streamed && !engine->standby.lock.saw_holder && !engine->standby.ran_before;
    replica_run_step(engine, REPLICA_OPENING, ask_server, on_server_answered);
}

void sync_end(struct sync *sync)
{
    semisync_watch_stop(sync->watch);
    *sync = (struct sync){.missed_ms = sync->missed_ms};
}

void sync_note_position(struct sync *sync, const struct position *position)
{
    if (sync->is_wanted)
        position_move(&sync->next, slice_of(position->file), position->at.offset);
    sync->is_wanted = false;
}

bool sync_acknowledge(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    while (sync->awaited.file[0] || sync->next.file[0]) {
        if (!sync->awaited.file[0]) {
            sync->awaited = sync->next;
            sync->next.file[0] = '\0';
            sync->ticket = core_ticket(engine->core);
        }
        if (sync->state.refusal.text[0] || !core_is_acknowledged(engine->core, sync->ticket))
            return true;
        stream_acknowledge(engine->replica.stream, &sync->awaited);
        sync->awaited.file[0] = '\0';
    }
    return false;
}

void sync_tick(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    struct error reason;
    if (!sync->watch)
        return;
    uint64_t unacknowledged = sync->state.unacknowledged;
    bool waited = sync->state.waits;
    semisync_watch_read(sync->watch, &sync->state);
    if (sync->state.unacknowledged > unacknowledged)
        sync->missed_ms = engine->now_ms;
    if (sync->attached && waited != sync->state.waits)
        log_write(waited ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "the source %s",
                  waited ? "has fallen back to asynchronous commits" : "waits for the caches again");
    if (sync->attached == !sync->state.refusal.text[0])
        return;
    error_set(&reason, ERROR_TRANSIENT, "%s", sync->attached ? sync->state.refusal.text : "sync is possible again");
    replica_leave(engine, &reason);
}

void sync_add_problem(const struct sync *sync, struct buf *reasons)
{
    if (!sync->watch)
        return;
    if (sync->state.refusal.text[0])
        buf_printf(reasons, "commits do not wait for the caches: %s\n", sync->state.refusal.text);
    else if (sync->state.is_replica)
        buf_add_text(reasons, "commits do not wait for the caches: the source is a read-only replica, and sync needs "
                              "the server that takes the writes\n");
    else if (!sync->state.waits)
        buf_add_text(reasons,
                     "commits do not wait for the caches: the source has fallen back to asynchronous replication\n");
    else if (sync->missed_ms && clock_ms() < sync->missed_ms + MISS_SHOWN_MS)
        buf_add_text(
            reasons,
            "commits did not wait for the caches a moment ago: the source fell back to asynchronous replication\n");
}
