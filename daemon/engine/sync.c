#include "engine/sync.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "engine/delivery.h"
#include "engine/engine.h"

enum { RIVAL_PATIENCE_MS = 3000, RIVAL_POLL_MS = 200, MISS_SHOWN_MS = 10000 };

/* The server counts the stream of a daemon that has just died until it next writes to it. */
bool sync_begin(struct engine *engine, struct error *error)
{
    struct sync *sync = &engine->sync;
    if (!engine->config->sync)
        return true;
    bool is_first = !engine->feed.ever_streamed;
    struct sql *sql = server_connect(&engine->feed.server, SQL_QUICK_TIMEOUT_S, error);
    bool asked = sql && semisync_ask(sql, false, &sync->state, error);
    bool takes_over = engine->standby.news.saw_holder;
    for (int64_t end_ms = clock_ms() + RIVAL_PATIENCE_MS;
         asked && is_first && !takes_over && sync->state.has_rivals && clock_ms() < end_ms && !engine->stop_asked_ms;) {
        wait_ms(RIVAL_POLL_MS);
        asked = semisync_ask(sql, false, &sync->state, error);
    }
    sql_close(sql);
    sync->attached = asked && !sync->state.refusal.text[0];
    if (asked && !sync->attached && is_first && !takes_over)
        *error = sync->state.refusal;
    if (!asked || (!sync->attached && is_first && !takes_over))
        return false;
    if (!sync->attached)
        log_error("streaming without sync: %s", sync->state.refusal.text);
    sync->sent = xcalloc(engine->routes.target_count, sizeof *sync->sent);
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

bool sync_acknowledge(struct engine *engine)
{
    struct sync *sync = &engine->sync;
    while (sync->awaited.file[0] || sync->next.file[0]) {
        if (!sync->awaited.file[0]) {
            sync->awaited = sync->next;
            sync->next.file[0] = '\0';
            for (size_t i = 0; i < engine->routes.target_count; i++)
                sync->sent[i] = engine->routes.targets[i].cache->sent;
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
    else if (!sync->state.waits)
        buf_add_text(reasons,
                     "commits do not wait for the caches: the source has fallen back to asynchronous replication\n");
    else if (sync->missed_ms && clock_ms() < sync->missed_ms + MISS_SHOWN_MS)
        buf_add_text(
            reasons,
            "commits did not wait for the caches a moment ago: the source fell back to asynchronous replication\n");
}
