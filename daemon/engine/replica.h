/*
 * The replica connection: attaches to the source, streams its binlog, and after any failure attaches again.
 *
 *   STOPPED ──> WAITING ──> ATTACHING ──> (SAVING) ──> OPENING ──> STREAMING <──> PAUSED, READING_CHILDREN
 *                  ^                                                ^    │
 *                  └── from any state, on a failure            SAVING <── READING_SCHEMA
 *
 * A state that waits has a continuation, which the loop calls when the wait is over. One step runs at a time. While it
 * does, its worker has the capture and the list of rules.
 */
#pragma once

#include "base/backoff.h"
#include "base/worker_pool.h"
#include "engine/apply.h"
#include "engine/attach.h"
#include "engine/loads.h"
#include "source/failover_monitor.h"
#include "source/stream.h"

struct engine;

enum replica_state {
    REPLICA_STOPPED,          /* before the start, after a stop, and without a source */
    REPLICA_WAITING,          /* to try again */
    REPLICA_ATTACHING,        /* choosing a server, judging the position there, and reading the tables' definitions */
    REPLICA_SAVING,           /* the resyncs that an attach, a reload or a dump calls for must be on disk first */
    REPLICA_OPENING,          /* the stream */
    REPLICA_STREAMING,        /* reading events, or waiting for them */
    REPLICA_PAUSED,           /* the core has no room for the rest of a transaction */
    REPLICA_READING_SCHEMA,   /* the stream is open, but cannot go on until the server has answered */
    REPLICA_READING_CHILDREN, /* the same, for the rows that a foreign key has changed */
};

/* Runs on a worker. */
typedef bool replica_step(struct engine *engine, struct error *error);
/* These two run on the loop. */
typedef bool replica_condition(const struct engine *engine);
typedef void replica_continuation(struct engine *engine);

struct replica {
    enum replica_state state;
    struct server server; /* to which the position belongs; before the first attach, only its identity and start */
    bool streaming;       /* a stream is open, and has delivered an event; it may be paused or reading the schema */
    bool ever_streamed;
    bool is_switching;    /* it has left a working stream for another server, and no attempt has failed since */
    bool is_on_record;    /* the checkpoint on disk is about this server and these rules */
    struct error problem; /* why it is not streaming; empty text before the first attempt ends */
    /* Since when it has been waiting for the source, for an event or in REPLICA_READING_SCHEMA; else 0. */
    int64_t waiting_since_ms;
    uint64_t row_count; /* rows of watched tables that it has seen */

    /* What the state waits for: a step, or else a condition */
    replica_step *step;
    struct work *work;
    bool step_succeeded;
    struct error step_error;
    replica_condition *condition;
    replica_continuation *continuation;

    /* The current attempt */
    int64_t began_ms, opened_ms;
    struct stream *stream;
    struct failover_monitor *monitor;
    bool has_backlog; /* it can go on without waiting for the socket */
    bool is_leaving;  /* it disconnects, because of `problem`, once no transaction is half submitted */
    bool rewinds;     /* it will then go on from the checkpoint */
    bool has_new_rules;

    struct backoff retry;
    uint32_t replica_id;
    unsigned timeout_s;
    int64_t log_ms;
    struct attach attach;
    struct apply apply;
    struct loads loads;
};

void replica_start(struct engine *engine);
/* Ends everything at once, and tells the core nothing. */
void replica_close(struct engine *engine);

/* Takes in a finished step, a stop, and what the monitoring threads have seen. */
void replica_tick(struct engine *engine);
/* Goes on as far as it can within a couple of milliseconds. Call it in every round of the loop. */
void replica_run(struct engine *engine, bool is_readable);
/* When replica_run() has work to do even if its socket is silent. */
int64_t replica_due_ms(const struct engine *engine);
/* The socket to poll, or -1 while it does not want to read. */
int replica_socket(const struct replica *replica);

/* For the replica's own parts. Each of the next five decides what happens next, so call it last. */

/* If the step fails, the replica disconnects instead of calling `then`. */
void replica_run_step(struct engine *engine, enum replica_state state, replica_step *step, replica_continuation *then);
/* Stays in the current state until the condition holds. */
void replica_await(struct engine *engine, replica_condition *condition, replica_continuation *then);
/* Saves the pending resyncs, and disconnects if that fails. */
void replica_save(struct engine *engine, replica_continuation *then);
/* Goes on reading the open stream. */
void replica_resume(struct engine *engine);
/* Ends this attempt. The next begins after a pause. */
void replica_disconnect(struct engine *engine, const struct error *error);

/* Opens the stream, once an attach is complete. */
void replica_open_stream(struct engine *engine);
/* Asks for a disconnect at the next opportunity, and cancels the step. */
void replica_leave(struct engine *engine, const struct error *reason);
/* Says whether the checkpoint on disk is about this server and these rules. Saves are suspended while it is not. */
void replica_set_on_record(struct engine *engine, bool is_on_record);

/* The only way in which the state changes. `reason` is for the assertion's message. */
void replica_set_state(struct engine *engine, enum replica_state state, const char *reason);
/* Tells the core which reads may start. A change of state does so by itself. */
void replica_tell_core(struct engine *engine);
/* The part of replica_run() that reads the stream. */
void replica_read(struct engine *engine, bool is_readable);
