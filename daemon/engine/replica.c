#include "engine/replica.h"

#include "base/log.h"
#include "engine/engine.h"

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

void replica_tell_core(struct engine *engine)
{
    const struct replica *replica = &engine->replica;
    bool awaits_schema = replica->state == REPLICA_READING_SCHEMA || replica->state == REPLICA_SAVING;
    core_set_source_state(engine->core, engine->stop_asked_ms && replica->is_on_record ? SOURCE_DRAINING
                                        : !replica->streaming                          ? SOURCE_DETACHED
                                        : awaits_schema                                ? SOURCE_READING_SCHEMA
                                                                                       : SOURCE_STREAMING);
}

void replica_set_state(struct engine *engine, enum replica_state state, const char *reason)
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
    replica_tell_core(engine);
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
    replica_set_state(engine, state, "a step began");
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
    replica_set_state(engine, REPLICA_SAVING, "resyncs must be saved");
    core_save_now(engine->core);
    replica_await(engine, has_saved, then);
}

void replica_resume(struct engine *engine)
{
    replica_set_state(engine, REPLICA_STREAMING, "a wait ended");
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
    replica_tell_core(engine);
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

void replica_run(struct engine *engine, bool is_readable)
{
    while (engine->replica.condition && engine->replica.condition(engine))
        finish_wait(engine);
    replica_read(engine, is_readable);
}
