/* The part of an attach that runs on a worker: it chooses a server, and judges whether the position holds there. */
#pragma once

#include "core/route_names.h"
#include "engine/attach.h"
#include "source/continuity.h"
#include "source/unlogged.h"

struct arrival {
    /* From the loop, for the worker */
    char preferred[SERVER_IDENTITY_SIZE];
    struct position furthest;     /* up to which the caches have been written */
    struct last_commit last_seen; /* of the former server, by its fence */
    bool can_switch;              /* nothing on stoker's side makes another server cost a resync */
    int64_t lag_ms;               /* of the stream; INT64_MAX if there has been none */

    /* From the worker */
    struct sql *sql;
    struct server server;
    struct position end;
    struct unlogged_signs signs; /* only the purged GTIDs, and only on a server that has such */
    struct position from;        /* where the stream goes on */
    enum jump jump;
    bool restarted, stopped_cleanly; /* the server, since it was last followed */
    bool switches;                   /* to another server */
    bool moves;                      /* `from` is not the position that the stream had */
    bool loses_commits;        /* for certain: the stream skips some, or the server lacks some that were applied */
    bool may_load;             /* a dump may be loading */
    struct resync_cause cause; /* of a resync of everything; it has no detail if the stream simply continues */
    struct route_names held;   /* new routes whose keys could not be checked in time */
    /* If the server that was being followed has stopped logging what stoker needs: that, and the attach's error. */
    struct error refusal, failure;
};

/* On the loop, as only that may ask the core what the worker needs to know of the stream so far. */
struct arrival *arrival_new(const struct engine *engine);
/* Accepts NULL. */
void arrival_free(struct arrival *arrival);
/* A step of the replica, which fills in its arrival. It also succeeds with a `refusal` that has yet to be saved. */
bool arrival_judge(struct engine *engine, struct error *error);
