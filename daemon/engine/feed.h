/* Keeps a stream from the source going: attaches, reads, and after any failure attaches again. */
#pragma once

#include "engine/loads.h"
#include "source/lookout.h"
#include "source/stream.h"

struct engine;

/* Where to go when the stream cannot continue from its position. */
enum jump {
    JUMP_NONE,
    JUMP_TO_FILE_START, /* of the newest binlog, for the sake of rows that no resync would bring into the cache */
    JUMP_TO_END,
};

struct feed {
    struct server server; /* to which the position belongs; before the first attach, only its identity and start */
    bool streaming;
    bool on_record;       /* the checkpoint on disk is about this server and these rules */
    bool leaving;         /* the stream, to attach anew */
    struct error problem; /* why it is not streaming; empty text before the first attempt ends */
    struct error refusal; /* why the server's binlog has become incomplete; empty text if it has not */
    bool refusal_is_saved;
    bool restarted;  /* the server has, and the catalog has yet to take that in */
    bool may_reload; /* new rules are waiting for the end of a group */
    bool replays;    /* the stream is being left, to go on from the checkpoint */
    struct coordinate end_at_attach;

    enum jump jump; /* at the next attach */
    char jump_cause[300];
    bool rewound; /* and not yet back at the end */

    struct loads loads;
    struct stream *stream;
    struct lookout *lookout;
    uint32_t replica_id;
    struct coordinate unreadable_at;
    unsigned timeout_s;
    bool ever_streamed;
    int64_t log_ms;
};

/* Returns when the engine is asked to stop, or with false if the first attach is refused. */
bool feed_run(struct engine *engine, struct error *error);
/* Acts on what the lookout has seen, and starts a replay that is owed. */
void feed_tend(struct engine *engine);
