#include "engine/replica.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "engine/engine.h"
#include "engine/reload.h"

enum { FIRST_PAUSE_MS = 100, MAX_PAUSE_MS = 3000, CLASH_PAUSE_MS = 10000, MAX_TIMEOUT_S = 16 * STREAM_TIMEOUT_S };
enum { MAX_DOWN_PAUSE_MS = 500 }; /* keys go stale from the moment that a source is back, and asking costs little */
enum { TURN_MS = 2 };             /* of reading events, before the rest of the loop gets its turn */
enum { STOP_IDLE_MS = 30, MAX_STOPPING_MS = 1000 }; /* a stop first reads the events that are on their way */

#define TO(state) (1u << REPLICA_##state)

/* Beside these, any state may lead to REPLICA_WAITING or REPLICA_STOPPED. */
static const unsigned TRANSITIONS[] = {
    [REPLICA_WAITING] = TO(ATTACHING),
    [REPLICA_ATTACHING] = TO(ATTACHING) | TO(SAVING) | TO(OPENING),
    [REPLICA_SAVING] = TO(SAVING) | TO(OPENING) | TO(STREAMING),
    [REPLICA_OPENING] = TO(OPENING) | TO(STREAMING),
    [REPLICA_STREAMING] = TO(PAUSED) | TO(READING_SCHEMA) | TO(READING_CHILDREN) | TO(SAVING),
    [REPLICA_PAUSED] = TO(STREAMING),
    [REPLICA_READING_CHILDREN] = TO(STREAMING),
    [REPLICA_READING_SCHEMA] = TO(STREAMING) | TO(SAVING),
};

static void tell_core(struct engine *engine)
{
    const struct replica *replica = &engine->replica;
    bool awaits_schema = replica->state == REPLICA_READING_SCHEMA || replica->state == REPLICA_SAVING;
    core_set_source_state(engine->core, engine->stop_asked_ms && replica->is_on_record ? SOURCE_DRAINING
                                        : !replica->streaming                          ? SOURCE_DETACHED
                                        : awaits_schema                                ? SOURCE_READING_SCHEMA
                                                                                       : SOURCE_STREAMING);
}

static void set_state(struct engine *engine, enum replica_state state, const char *reason)
{
    struct replica *replica = &engine->replica;
    if (!((TRANSITIONS[replica->state] | TO(WAITING) | TO(STOPPED)) & 1u << state)) {
        log_error("internal error: the replica connection went from state %d to %d, as %s", replica->state, state,
                  reason);
        abort();
    }
    replica->state = state;
    replica->has_backlog = state == REPLICA_STREAMING;
    replica->waiting_since_ms = state == REPLICA_READING_SCHEMA ? engine->now_ms : 0;
    tell_core(engine);
}

void replica_set_on_record(struct engine *engine, bool is_on_record)
{
    engine->replica.is_on_record = is_on_record;
    (is_on_record ? core_resume_saves : core_suspend_saves)(engine->core);
}

/* Waits and their continuations */

static void run_step(void *context)
{
    struct engine *engine = context;
    struct replica *replica = &engine->replica;
    replica->step_error = (struct error){0};
    replica->step_succeeded = replica->step(engine, &replica->step_error);
}

void replica_run_step(struct engine *engine, enum replica_state state, replica_step *step, replica_continuation *then)
{
    struct replica *replica = &engine->replica;
    set_state(engine, state, "a step began");
    replica->step = step;
    replica->continuation = then;
    replica->work = work_start(engine->pool, run_step, engine, engine->wakeup);
    if (replica->is_leaving)
        work_cancel(replica->work);
}

static void finish_step(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    work_free(replica->work);
    replica->work = NULL;
    if (replica->step_succeeded)
        replica->continuation(engine);
    else
        replica_disconnect(engine, &replica->step_error);
}

void replica_await(struct engine *engine, replica_condition *condition, replica_continuation *then)
{
    engine->replica.condition = condition;
    engine->replica.continuation = then;
}

static void finish_wait(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    const char *problem = replica->state == REPLICA_SAVING ? core_status(engine->core).save_problem : "";
    struct error error;
    replica->condition = NULL;
    if (!problem[0]) {
        replica->continuation(engine);
        return;
    }
    error_set(&error, ERROR_REFUSED, "%s", problem);
    if (replica->is_leaving) /* the disconnect will log another reason */
        log_error("%s", problem);
    replica_disconnect(engine, &error);
}

static bool has_saved(const struct engine *engine)
{
    return !core_is_saving_now(engine->core);
}

void replica_save(struct engine *engine, replica_continuation *then)
{
    set_state(engine, REPLICA_SAVING, "resyncs must be saved");
    core_save_now(engine->core);
    replica_await(engine, has_saved, then);
}

void replica_resume(struct engine *engine)
{
    set_state(engine, REPLICA_STREAMING, "a wait ended");
}

/* Connecting and disconnecting */

/* The daemons of a group share one, so that each displaces the stream of the last. */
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
    set_state(engine, REPLICA_WAITING, "the engine started");
    replica_await(engine, may_retry, begin_attempt);
}

/* MariaDB can deadlock, and then takes no connections, when a stream displaces a semi-synchronous one of the same id.
 */
static bool open_stream(struct engine *engine, struct error *error)
{
    struct replica *replica = &engine->replica;
    const struct position *from = capture_position(engine->capture);
    bool takes_new_id = engine->config->sync && replica->server.mariadb && !engine->config->source.server_id;
    uint32_t id = takes_new_id ? stream_reserved_id(random_u32()) : replica->replica_id;
    replica->stream = engine->sync.attached ? stream_open_semisync(replica->replica_id, &replica->server, id, from,
                                                                   replica->timeout_s, error)
                                            : stream_open(&replica->server, id, from, replica->timeout_s, error);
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

/* Only the first event shows that the server has accepted the position. */
static void on_first_event(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    const struct position *position = capture_position(engine->capture);
    const char *address = replica->server.login.address.text;
    replica->streaming = replica->ever_streamed = true;
    replica->is_switching = false;
    replica->monitor = failover_monitor_start(engine->config, &replica->server);
    replica->log_ms = 0;
    tell_core(engine);
    sync_note_position(&engine->sync, position);
    recovery_start(engine);
    if (position->has_gtids)
        log_info("streaming from %s by GTID", address);
    else
        log_info("streaming from %s at %s:%" PRIu64, address, position->file, position->at.offset);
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
    set_state(engine, REPLICA_WAITING, error->text);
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
        set_state(engine, REPLICA_STOPPED, "the daemon is stopping");
    } else if (!replica->ever_streamed && !engine->standby.ran_before && reason.kind != ERROR_TRANSIENT) {
        set_state(engine, REPLICA_STOPPED, reason.text);
        engine_fail(engine, &reason);
    } else {
        schedule_retry(engine, &reason);
    }
}

void replica_leave(struct engine *engine, const struct error *reason)
{
    struct replica *replica = &engine->replica;
    if (replica->is_leaving)
        return;
    replica->is_leaving = true;
    replica->streaming = false;
    replica->problem = *reason;
    replica->has_backlog = replica->state == REPLICA_STREAMING;
    if (replica->work)
        work_cancel(replica->work);
}

/* Events from outside the stream */

static void take_findings(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    struct error reason;
    if (fence_went_back(engine->fences[0])) {
        error_set(&reason, ERROR_TRANSIENT, "the end of the binlog on %s has moved back",
                  replica->server.login.address.text);
        attach_plan_jump(engine, JUMP_TO_FILE_START, "a reset of the binlog", &reason);
        replica_leave(engine, &reason);
        return;
    }
    replica->server.durable = replica->server.durable && failover_monitor_saw_durable(replica->monitor);
    if (!replica->loads.signs.now)
        failover_monitor_take_signs(replica->monitor, replica->loads.period, &replica->loads.signs);
    failover_monitor_note_read_only(replica->monitor, fence_is_read_only(engine->fences[0]));
    enum failover_finding finding = failover_monitor_finding(replica->monitor, &reason, replica->attach.successor);
    replica->is_switching = finding == FAILOVER_MOVED;
    if (finding == FAILOVER_REFUSED)
        replica->attach.refusal = reason;
    replica->rewinds = finding == FAILOVER_NONE && !replica->work && core_can_replay(engine->core);
    if (replica->rewinds)
        error_set(&reason, ERROR_TRANSIENT, "going back to the checkpoint, for outbox entries that a cache has missed");
    if (finding != FAILOVER_NONE || replica->rewinds)
        replica_leave(engine, &reason);
}

static void stop(struct engine *engine)
{
    static const struct error STOPPING = {.text = "stoker is stopping"};
    struct replica *replica = &engine->replica;
    bool is_late = engine->now_ms > engine->stop_asked_ms + MAX_STOPPING_MS;
    bool is_idle = replica->waiting_since_ms && engine->now_ms >= replica->waiting_since_ms + STOP_IDLE_MS;
    tell_core(engine);
    if (is_late || is_idle || !replica->streaming)
        replica_leave(engine, &STOPPING);
    if (!replica->work && (is_late || replica->state == REPLICA_WAITING))
        replica_disconnect(engine, &STOPPING);
}

void replica_tick(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    if (replica->work && work_is_done(replica->work))
        finish_step(engine);
    if (replica->state == REPLICA_STOPPED)
        return;
    replica->row_count = capture_row_count(engine->capture);
    /* A reload has to save before the stream goes on, so it waits while saves are failing. */
    replica->has_new_rules = reloader_has_rules(engine->reloader) && !core_status(engine->core).save_problem[0];
    if (replica->monitor && !replica->is_leaving)
        take_findings(engine);
    if (replica->state == REPLICA_STREAMING && (replica->has_new_rules || replica->loads.signs.now))
        replica->has_backlog = true;
    if (engine->stop_asked_ms)
        stop(engine);
}

/* Streaming */

/* Does what may only happen between two transactions. Returns whether the stream has to wait for it. */
static bool interrupt(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    if (capture_in_transaction(engine->capture))
        return false;
    if (replica->has_new_rules && reloader_has_rules(engine->reloader))
        reload_while_streaming(engine);
    else if (replica->loads.signs.now)
        loads_repair(engine);
    return replica->state != REPLICA_STREAMING;
}

static void follow_result(struct engine *engine, enum apply_result result);

static void read_event(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    struct slice event;
    struct error error;
    bool is_interrupted = replica->streaming && (replica->has_new_rules || replica->loads.signs.now);
    if ((replica->is_leaving || is_interrupted) && replica->apply.batched_ms) {
        follow_result(engine, apply_flush(engine));
        return;
    }
    if (replica->is_leaving) {
        replica_disconnect(engine, &replica->problem);
        return;
    }
    if (is_interrupted && interrupt(engine))
        return;
    switch (stream_try_read(replica->stream, &event, &error)) {
    case STREAM_EVENT:
        if (!replica->streaming)
            on_first_event(engine);
        replica->waiting_since_ms = 0;
        engine->sync.is_wanted |= stream_wants_acknowledgement(replica->stream);
        capture_feed(engine->capture, event);
        break;
    case STREAM_WOULD_BLOCK:
        replica->has_backlog = false;
        if (!replica->waiting_since_ms)
            replica->waiting_since_ms = engine->now_ms;
        break;
    case STREAM_FAILED:
        if (stream_error_is_gap(&error))
            attach_plan_jump(engine, JUMP_TO_FILE_START, "a gap in the binlog, which was purged, reset or cut short",
                             &error);
        replica_leave(engine, &error);
        break;
    }
}

static void follow_result(struct engine *engine, enum apply_result result)
{
    switch (result) {
    case APPLY_MORE:
        break;
    case APPLY_NEEDS_EVENT:
        read_event(engine);
        break;
    case APPLY_NEEDS_ROOM:
        set_state(engine, REPLICA_PAUSED, "the core is full");
        break;
    case APPLY_NEEDS_SERVER:
        apply_ask_server(engine, replica_resume);
        break;
    case APPLY_NEEDS_CHILDREN:
        apply_follow_cascades(engine);
        break;
    case APPLY_UNREADABLE:
        attach_note_unreadable(engine, &engine->replica.apply.error);
        replica_disconnect(engine, &engine->replica.apply.error);
        break;
    }
}

int64_t replica_due_ms(const struct engine *engine)
{
    const struct replica *replica = &engine->replica;
    return replica->has_backlog ? 0 : replica->state == REPLICA_STREAMING ? apply_due_ms(engine, false) : INT64_MAX;
}

static void read_stream(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    for (int64_t end_ms = clock_coarse_ms() + TURN_MS; replica->has_backlog && clock_coarse_ms() < end_ms;)
        follow_result(engine, apply_step(engine));
    if (replica->state == REPLICA_STREAMING && apply_due_ms(engine, replica->has_backlog) <= clock_ms())
        follow_result(engine, apply_flush(engine));
}

void replica_run(struct engine *engine, bool is_readable)
{
    struct replica *replica = &engine->replica;
    struct error error;
    while (replica->condition && replica->condition(engine))
        finish_wait(engine);
    if (replica->state == REPLICA_PAUSED)
        set_state(engine, REPLICA_STREAMING, "the core may have room");
    if (replica->state != REPLICA_STREAMING)
        return;
    if (is_readable) {
        replica->has_backlog = true;
        replica->waiting_since_ms = 0;
    }
    read_stream(engine);
    if (replica->state == REPLICA_STREAMING && replica->waiting_since_ms &&
        engine->now_ms >= replica->waiting_since_ms + (int64_t)replica->timeout_s * 1000) {
        stream_fail_silent(replica->stream, &error);
        replica_leave(engine, &error);
    }
}

int replica_socket(const struct replica *replica)
{
    return replica->state == REPLICA_STREAMING ? stream_socket(replica->stream) : -1;
}
