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

    bool wanted; /* by the group being read; or where a stream starts, by a commit that the last left waiting */
    struct position next, awaited; /* the newest that is wanted, and the one that `sent` is for; no file if none */
    uint64_t *sent;                /* for each target */
};

/* Before a stream is opened: sets `attached`. A refusal fails only the first attach. */
bool sync_begin(struct engine *engine, struct error *error);
void sync_end(struct sync *sync);

/* The first passes of a group have been sent. */
void sync_note_group(struct engine *engine);
/* Acknowledges what it can, and returns whether a commit is still waiting. Call it very often while one is. */
bool sync_acknowledge(struct engine *engine);
/* Has the stream reopened if the server's settings have changed. */
void sync_tend(struct engine *engine, int64_t now_ms);

/* Appends a line if commits are returning before the caches have changed. */
void sync_add_problem(const struct sync *sync, struct buf *reasons);

static inline bool sync_is_active(const struct sync *sync)
{
    return sync->attached && sync->state.waits;
}
