/* The part of replica.h that reads an open stream, and feeds its events to the capture. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/engine.h"
#include "engine/reload.h"

enum { TURN_MS = 2 };        /* of reading events, before the rest of the loop gets its turn */
enum { STEPS_PER_LOOK = 4 }; /* at the clock, which costs as much as a small event */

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
    replica_tell_core(engine);
    sync_note_position(&engine->sync, position);
    recovery_start(engine);
    if (position->has_gtids)
        log_info("streaming from %s by GTID", address);
    else
        log_info("streaming from %s at %s:%" PRIu64, address, position->file, position->at.offset);
}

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

static void flush(struct engine *engine)
{
    if (apply_flush(engine) == APPLY_NEEDS_ROOM)
        replica_set_state(engine, REPLICA_PAUSED, "the core is full");
}

static void read_event(struct engine *engine)
{
    struct replica *replica = &engine->replica;
    struct slice event;
    struct error error;
    bool is_interrupted = replica->streaming && (replica->has_new_rules || replica->loads.signs.now);
    if ((replica->is_leaving || is_interrupted) && replica->apply.batched_ms) {
        flush(engine);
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
        replica_set_state(engine, REPLICA_PAUSED, "the core is full");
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
    int64_t end_ms = clock_coarse_ms() + TURN_MS;
    for (unsigned steps = 1; replica->has_backlog && (steps % STEPS_PER_LOOK || clock_coarse_ms() < end_ms); steps++)
        follow_result(engine, apply_step(engine));
    if (replica->state == REPLICA_STREAMING && apply_due_ms(engine, replica->has_backlog) <= clock_ms())
        flush(engine);
}

void replica_read(struct engine *engine, bool is_readable)
{
    struct replica *replica = &engine->replica;
    struct error error;
    if (replica->state == REPLICA_PAUSED)
        replica_set_state(engine, REPLICA_STREAMING, "the core may have room");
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
