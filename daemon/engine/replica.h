/* The replica connection: attaches to the source, streams its binlog, and after any failure attaches again. */
#pragma once

#include "source/stream.h"

struct engine;

enum replica_state {
    REPLICA_STOPPED,        /* before the start, after a stop, and without a source */
    REPLICA_WAITING,        /* to try again */
    REPLICA_ATTACHING,      /* choosing a server, judging the position there, and reading the tables' definitions */
    REPLICA_SAVING,         /* the resyncs that an attach, a reload or a dump calls for must be on disk first */
    REPLICA_OPENING,        /* the stream */
    REPLICA_STREAMING,      /* reading events, or waiting for them */
    REPLICA_PAUSED,         /* the core has no room for the rest of a transaction */
    REPLICA_READING_SCHEMA, /* the stream is open, but cannot go on until the server has answered */
};

struct replica {
    enum replica_state state;
    struct server server; /* to which the position belongs; before the first attach, only its identity and start */
    bool streaming;       /* a stream is open, and has delivered an event; it may be paused or reading the schema */
    bool ever_streamed;
    struct error problem; /* why it is not streaming; empty text before the first attempt ends */
    /* Since when it has been waiting for the source, for an event or in REPLICA_READING_SCHEMA; else 0. */
    int64_t waiting_since_ms;
    uint64_t row_count; /* rows of watched tables that it has seen */
};
