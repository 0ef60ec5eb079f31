/* The part of replica.h that begins and ends each attempt to stream, and says when to make the next. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/random.h"
#include "engine/engine.h"
#include "engine/reload.h"

enum { FIRST_PAUSE_MS = 100, MAX_PAUSE_MS = 3000, CLASH_PAUSE_MS = 10000, MAX_TIMEOUT_S = 16 * STREAM_TIMEOUT_S };
enum { MAX_DOWN_PAUSE_MS = 500 }; /* keys go stale from the moment that a source is back, and asking costs little */

/* The daemons of a standby group share an id, so that each displaces the stream of the last. */
static uint32_t choose_replica_id(const struct config *config)
{
    uint32_t number = config->standby ? XXH32(config->standby, strlen(config->standby), 0) : random_u32();
    return config->source.server_id ? (uint32_t)config->source.server_id : stream_reserved_id(number);
}

static bool may_retry(const struct engine *engine)
{
    return backoff_is_due(&engine->replica.retry, engine->now_ms);
}

static void begin_attempt(struct engine *engine)
{
    engine->replica.began_ms = engine->now_ms;
    if (reloader_has_rules(engine->reloader))
        reload_while_detached(engine);
    attach_begin(engine);
}

void replica_start(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    replica->replica_id = choose_replica_id(engine->config);
    replica->timeout_s = STREAM_TIMEOUT_S;
    loads_resume(engine);
    replica_set_state(engine, REPLICA_WAITING, "the engine started");
    replica_await(engine, may_retry, begin_attempt);
}

/* MariaDB can deadlock when a stream displaces a semi-synchronous one of the same id, so each gets a new id there. */
static bool open_stream(struct engine *engine, struct error *error)
{
    struct replica *replica = &engine->replica;
    const struct position *from = capture_position(engine->capture);
    bool takes_new_id = engine->config->sync && replica->server.mariadb && !engine->config->source.server_id;
    uint32_t id = takes_new_id ? stream_reserved_id(random_u32()) : replica->replica_id;
    uint32_t mark = engine->sync.attached ? replica->replica_id : 0;
    replica->stream = stream_open_semisync(mark, &replica->server, id, from, replica->timeout_s, error);
    return replica->stream != NULL;
}

static void on_stream_opened(struct engine *engine)
{
    engine->replica.opened_ms = engine->now_ms;
    apply_restart(engine);
    replica_resume(engine);
}

static void request_stream(struct engine *engine)
{
    replica_run_step(engine, REPLICA_OPENING, open_stream, on_stream_opened);
}

void replica_open_stream(struct engine *engine)
{
    sync_begin(engine, request_stream);
}

static void close_connections(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    failover_monitor_stop(replica->monitor);
    sync_end(&engine->sync);
    stream_close(replica->stream);
    attach_end(&replica->attach);
    unlogged_free(&replica->loads.signs);
    replica->monitor = NULL;
    replica->stream = NULL;
    replica->condition = NULL;
    replica->streaming = replica->is_leaving = replica->rewinds = replica->has_backlog = false;
}

void replica_close(struct engine *engine)
{
    work_free(engine->replica.work);
    engine->replica.work = NULL;
    close_connections(engine);
    apply_free(&engine->replica.apply);
    engine->replica.state = REPLICA_STOPPED;
}

/* A server can be silent for long while it looks for a GTID in a big file, so each fruitless wait is longer. */
static void adjust_timeout(struct replica *replica, int64_t now_ms)
{
    bool fruitless = !replica->apply.has_advanced &&
                     now_ms - replica->opened_ms >= (int64_t)replica->timeout_s * 1000 &&
                     offset_before(replica->apply.commits.end.at, replica->attach.binlog_end);
    if (!fruitless)
        replica->timeout_s = STREAM_TIMEOUT_S;
    else if (replica->timeout_s < MAX_TIMEOUT_S)
        replica->timeout_s *= 2;
}

static void schedule_retry(struct engine *engine, struct error *error)
{
    struct replica *replica = &engine->replica;
    bool is_clash = stream_error_is_clash(error);
    if (is_clash) {
        error_prefix(error,
                     "another replica has the same server_id, %" PRIu32 "; give each its own, or leave server_id out",
                     replica->replica_id);
        replica->replica_id = choose_replica_id(engine->config);
    }
    if (log_due(&replica->log_ms) || strcmp(error->text, replica->problem.text) != 0)
        log_warn("not streaming: %s", error->text);
    replica->problem = *error;
    if (engine->now_ms - replica->began_ms > MAX_PAUSE_MS || replica->attach.jump != JUMP_NONE)
        backoff_reset(&replica->retry);
    bool is_down = replica->state == REPLICA_ATTACHING && error->kind == ERROR_TRANSIENT;
    backoff_fail(&replica->retry, engine->now_ms, FIRST_PAUSE_MS, is_down ? MAX_DOWN_PAUSE_MS : MAX_PAUSE_MS);
    if (is_clash && engine->config->source.server_id) /* each attempt throws the other replica out */
        replica->retry.due_ms = engine->now_ms + CLASH_PAUSE_MS;
    replica_set_state(engine, REPLICA_WAITING, error->text);
    replica_await(engine, may_retry, begin_attempt);
}

void replica_disconnect(struct engine *engine, const struct error *error)
{
    struct replica *replica = &engine->replica;
    struct error reason = replica->is_leaving ? replica->problem : *error;
    replica->is_switching = replica->is_switching && replica->monitor;
    if (replica->stream)
        adjust_timeout(replica, engine->now_ms);
    apply_end_stream(engine);
    if (replica->rewinds && !replica->apply.is_open) {
        capture_seek(engine->capture, core_rewind(engine->core));
        capture_forget_prepared(engine->capture);
    }
    close_connections(engine);
    if (engine->stop_asked_ms) {
        replica_set_state(engine, REPLICA_STOPPED, "the daemon is stopping");
    } else if (!replica->ever_streamed && !engine->standby.ran_before && reason.kind != ERROR_TRANSIENT) {
        replica_set_state(engine, REPLICA_STOPPED, reason.text);
        engine_fail(engine, &reason);
    } else {
        schedule_retry(engine, &reason);
    }
}
