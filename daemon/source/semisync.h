/* Whether stoker may act as a semi-synchronous replica of a server, and whether the server is waiting for it. */
#pragma once

#include "source/server.h"

struct semisync_state {
    struct error refusal;    /* why stoker must not acknowledge; empty text if it may */
    bool has_rivals;         /* that is the reason */
    bool waits;              /* the server has not fallen back to asynchronous commits */
    bool is_replica;         /* and read-only, so the commits that matter are another server's */
    uint64_t unacknowledged; /* commits so far */
};

/* `attached` says whether stoker is one of the server's semi-synchronous replicas now. */
bool semisync_ask(struct sql *sql, bool attached, struct semisync_state *state, struct error *error);

/* Keeps asking, on a thread. */
struct semisync_watch;
struct semisync_watch *semisync_watch_start(const struct server *server, bool attached,
                                            const struct semisync_state *first);
void semisync_watch_stop(struct semisync_watch *watch);
void semisync_watch_read(struct semisync_watch *watch, struct semisync_state *state);
