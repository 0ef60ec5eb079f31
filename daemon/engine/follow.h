/* Acts on the stream's events: gathers each transaction's effects and doubts, and sends them when it commits. */
#pragma once

#include "binlog/decoder.h"
#include "engine/changes.h"

struct engine;

struct follower {
    struct decoder decoder;
    struct transaction transaction;
    struct changes changes;
    bool has_definitions, tables_stale;
    uint64_t advances; /* how often the position has moved */
    /* Events stamped before `skip_before` are passed over, while the position is before `skip_until`. */
    uint32_t skip_before;
    struct coordinate skip_until;

    struct mapped_table *maps; /* of the current statement */
    size_t map_count, map_capacity;
    struct coordinate last_at;
    int64_t yield_ms;
};

void follower_init(struct engine *engine);
void follower_free(struct follower *follower);
/* For a new stream. Forgets a half-read transaction, which the server will send again. */
void follower_restart(struct follower *follower, const struct server *server);

enum follow_result {
    FOLLOW_DONE,
    FOLLOW_UNREADABLE, /* the event is damaged */
    FOLLOW_FAILED,     /* a definition could not be read, or the engine is stopping */
};
enum follow_result follow_event(struct engine *engine, struct slice event, struct error *error);
