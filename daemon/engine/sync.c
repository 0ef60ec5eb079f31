#include "engine/sync.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "engine/engine.h"
#include "engine/send/delivery.h"

enum { RIVAL_PATIENCE_MS = 3000, RIVAL_POLL_MS = 200, CACHE_PATIENCE_MS = 3000, MISS_SHOWN_MS = 10000 };

static void count_sent(struct engine *engine)
{
    for (size_t i = 0; i < engine->routes.target_count; i++)
        engine->sync.sent[i] = engine->routes.targets[i].cache->sent;
}

static bool caches_have_it(struct engine *engine)
{
    bool all = true;
    for (uint32_t i = 0; i < engine->routes.target_count; i++) {
        const struct cache *cache = engine->routes.targets[i].cache;
        if (cache->acknowledged < engine->sync.sent[i])
            delivery_serve(&engine->dispatch, i, clock_ms());
        all = all && cache->up && cache->acknowledged >= engine->sync.sent[i];
    }
    return all;
}

/* Or it would pass for another replica. With a server_id, MariaDB must not be left to displace it: see feed.c. */
static bool end_former_stream(const struct engine *engine, struct sql *sql, struct error *error)
{
    const struct feed *feed = &engine->feed;
    return !(feed->ever_streamed || engine->standby.lease) || stream_evict(sql, feed->replica_id, error) ||
           !(feed->server.mariadb && engine->config->source.server_id);
}

/* The server counts the stream of a daemon that has just died until it next writes to it. */
static bool ask_server(struct engine *engine, bool is_patient, struct error *error)
{
    struct semisync_state *state = &engine->sync.state;
    struct sql *sql = server_connect(&engine->feed.server, SQL_QUICK_TIMEOUT_S, error);
    bool asked = sql && end_former_stream(engine, sql, error) && semisync_ask(sql, false, state, error);
    for (int64_t end_ms = clock_ms() + RIVAL_PATIENCE_MS;
         asked && is_patient && state->has_rivals && clock_ms() < end_ms && !engine_is_ending(engine);) {
        wait_ms(RIVAL_POLL_MS);
        asked = semisync_ask(sql, false, state, error);
    }
    sql_close(sql);
    return asked;
}

/* The server may take the place where a stream starts as acknowledged. A cache that is too slow counts as a miss. */
static void wait_for_caches(struct engine *engine)
{
    int64_t end_ms = clock_ms() + CACHE_PATIENCE_MS;
    count_sent(engine);
    while (!caches_have_it(engine) && clock_ms() < end_ms && !engine_is_ending(engine))
        wait_ms(1);
    if (clock_ms() >= end_ms)
        engine->sync.missed_ms = clock_ms();
}

bool sync_begin(struct engine *engine, struct error *error)
{
    struct sync *sync = &engine->sync;
    if (!engine->config->sync)
        return true;
    bool is_first = !engine->feed.ever_streamed && !engine->standby.news.saw_holder && !engine->standby.ran_before;
    if (!ask_server(engine, is_first, error))
        return false;
    if (sync->state.refusal.text[0] && is_first) {
        *error = sync->state.refusal;
        return false;
    }
    sync->sent = xcalloc(engine->routes.target_count, sizeof *sync->sent);
    if (sync->state.refusal.text[0])
        log_error("streaming without sync: %s", sync->state.refusal.text);
    else if (engine->feed.ever_streamed)
        wait_for_caches(engine);
    sync->attached = sync->wanted = !sync->state.refusal.text[0];
    sync->watch = semisync_watch_start(&engine->feed.server, sync->attached, &sync->state);
    return true;
}

void sync_end(struct sync *sync)
{
    semisync_watch_stop(sync->watch);
    free(sync->sent);
    *sync = (struct sync){.state = sync->state, .missed_ms = sync->missed_ms};
}

void sync_note_group(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    const struct position *position = engine->routes.position;
    if (sync->wanted)
        position_move(&sync->next, slice_of(position->file), position->at.offset);
    sync->wanted = false;
}

bool sync_acknowledge(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    while (sync->awaited.file[0] || sync->next.file[0]) {
        if (!sync->awaited.file[0]) {
            sync->awaited = sync->next;
            sync->next.file[0] = '\0';
            count_sent(engine);
        }
        if (sync->state.refusal.text[0] || !caches_have_it(engine))
            return true;
        struct position acknowledged = sync->awaited;
        sync->awaited.file[0] = '\0'; /* first, as the write may wait, and so come back here */
        stream_acknowledge(engine->feed.stream, &acknowledged);
    }
    return false;
}

void sync_tend(struct engine *engine, int64_t now_ms)
{
    struct sync *sync = &engine->sync;
    uint64_t unacknowledged = sync->state.unacknowledged;
    bool waited = sync->state.waits;
    if (!sync->watch)
        return;
    semisync_watch_read(sync->watch, &sync->state);
    if (sync->state.unacknowledged > unacknowledged)
        sync->missed_ms = now_ms;
    if (sync->attached && waited != sync->state.waits)
        log_write(waited ? "warning" : "info", "the source %s",
                  waited ? "has fallen back to asynchronous commits" : "waits for the caches again");
    if (sync->attached == !sync->state.refusal.text[0] || engine->feed.leaving)
        return;
    engine->feed.leaving = true;
    error_set(&engine->feed.problem, ERROR_PASSING, "%s",
              sync->attached ? sync->state.refusal.text : "sync is possible again");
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
