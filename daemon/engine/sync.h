/* With `sync`, the stream is semi-synchronous, and a commit is acknowledged once every cache has its first passes. */
#pragma once

#include "source/semisync.h"

struct engine;

/* A zeroed struct is a daemon without `sync`. */
struct sync {
    struct semisync_watch *watch;
    struct semisync_state state;
    bool attached;     /* the stream is semi-synchronous; after a refusal it goes on without */
    int64_t missed_ms; /* when a commit last returned unacknowledged, or 0 */

    bool
        is_wanted; /* by the transaction being read; or where a stream starts, by a commit that the last left waiting */
    struct position next, awaited; /* the newest that is wanted, and the one that `ticket` is for; no file if none */
    uint64_t ticket;

    /* Before the stream is opened */
    bool is_first; /* no daemon of the group is known to have streamed, so a refusal ends the run */
    int64_t deadline_ms;
    void (*continuation)(struct engine *engine);
};

/* Before a stream is opened: sets `attached`, and then calls `then`, or has the replica disconnect. */
void sync_begin(struct engine *engine, void (*then)(struct engine *engine));
void sync_end(struct sync *sync);

/* Everything up to `position` has been submitted to the core. */
void sync_note_position(struct sync *sync, const struct position *position);
/* Acknowledges what it can, and returns whether a commit is still waiting. Call it in every round of the loop. */
bool sync_acknowledge(struct engine *engine);
/* Has the stream reopened if the server's settings have changed. */
void sync_tick(struct engine *engine);

/* Appends a line if commits are returning before the caches have changed. */
void sync_add_problem(const struct sync *sync, struct buf *reasons);

static inline bool sync_is_active(const struct sync *sync)
{
    return sync->attached && sync->state.waits;
}
