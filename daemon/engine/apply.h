/*
 * Passes what the capture yields to the core: committed transactions, and the definitions that the server gives.
 *
 * While further events are waiting, consecutive transactions join one batch, which the core gets as one transaction. So
 * a hot key is written once for many changes. The batch is submitted as soon as the stream has caught up, and before
 * anything else happens to the capture or the core.
 */
#pragma once

#include "base/error.h"
#include "core/core.h"
#include "engine/batch.h"

struct engine;

enum apply_result {
    APPLY_MORE,           /* step again */
    APPLY_NEEDS_EVENT,    /* feed the capture */
    APPLY_NEEDS_ROOM,     /* step again once the core may have some */
    APPLY_NEEDS_SERVER,   /* call apply_ask_server() */
    APPLY_NEEDS_CHILDREN, /* call apply_follow_cascades() */
    APPLY_UNREADABLE,     /* see `error` */
};

struct apply {
    struct batch batch;
    struct commits commits; /* in the batch */
    int64_t batched_ms;     /* when the first of those came; 0 once the core has been told of them */
    bool is_adding;         /* the capture's transaction has more effects for the batch */
    bool has_requests;      /* that transaction asks more of the core than its effects, so it ends the batch */
    bool is_open;         /* the core's transaction, which stays so until the definitions that it calls for are read */
    struct slice offered; /* the rest of the batch, for which the core has had no room */
    enum apply_result postponed; /* what the capture has asked for meanwhile, or APPLY_MORE */
    struct error error;

    bool has_advanced; /* since the stream was opened */
    void (*after_asking)(struct engine *engine);
};

void apply_free(struct apply *apply);
/* For a stream that has just been opened. */
void apply_restart(struct engine *engine);
/* Does a bounded amount of work. */
enum apply_result apply_step(struct engine *engine);
/*
 * The time until which the batch may wait for further transactions; INT64_MAX if none is waiting. `has_events` says
 * whether the stream can be read at once.
 */
int64_t apply_due_ms(const struct engine *engine, bool has_events);
/* Submits the waiting batch, if there is one. Returns APPLY_MORE or APPLY_NEEDS_ROOM. */
enum apply_result apply_flush(struct engine *engine);
/* A transaction that is only partly submitted stays open, so that no checkpoint passes it. */
void apply_end_stream(struct engine *engine);

/* Runs capture_ask() as a step of the replica, and takes in what it finds. */
void apply_ask_server(struct engine *engine, void (*then)(struct engine *engine));
/* Runs capture_follow_cascades() as a step of the replica, which then goes on streaming. */
void apply_follow_cascades(struct engine *engine);
/* After capture_ask() has succeeded. */
void apply_definitions(struct engine *engine);
