/* Passes what the capture yields to the core: committed transactions, and the definitions that the server gives. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "model/position.h"

struct engine;

struct apply {
    bool is_open;         /* the core's transaction, which stays so until the definitions that it calls for are read */
    bool is_submitting;   /* its effects */
    struct slice effects; /* the rest of the current chunk */
    struct binlog_offset at; /* where the stream is */
    bool has_advanced;       /* since it was opened */
    void (*after_asking)(struct engine *engine);
};

enum apply_result {
    APPLY_MORE,           /* step again */
    APPLY_NEEDS_EVENT,    /* feed the capture */
    APPLY_NEEDS_ROOM,     /* step again once the core may have some */
    APPLY_NEEDS_SERVER,   /* call apply_ask_server() */
    APPLY_NEEDS_CHILDREN, /* call apply_follow_cascades() */
    APPLY_UNREADABLE,     /* sets the error */
};

/* For a stream that has just been opened. */
void apply_restart(struct engine *engine);
/* Does a bounded amount of work. */
enum apply_result apply_step(struct engine *engine, struct error *error);
/* A transaction that is only partly submitted stays open, so that no checkpoint passes it. */
void apply_end_stream(struct engine *engine);

/* Runs capture_ask() as a step of the replica, and takes in what it finds. */
void apply_ask_server(struct engine *engine, void (*then)(struct engine *engine));
/* Runs capture_follow_cascades() as a step of the replica, which then goes on streaming. */
void apply_follow_cascades(struct engine *engine);
/* After capture_ask() has succeeded. */
void apply_definitions(struct engine *engine);
