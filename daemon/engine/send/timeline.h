/*
 * Decides what is settled. Each group of the stream gets the next sequence number, and every so often a mark records
 * the position at a number. A mark is settled once every fence showed its position a fill window ago. While catching
 * up, the fences are ahead of the stream, and a group is settled as it arrives.
 */
#pragma once

#include "source/fence.h"

struct mark {
    uint64_t sequence;
    struct position position;
    int64_t made_ms;
    bool bars_checkpoint;
};

struct timeline {
    uint64_t sequence; /* the latest */
    uint64_t settled;  /* this number and all before it are */
    struct mark last_settled;
    struct mark last_safe; /* the newest place for a checkpoint */
    bool bars_checkpoint;  /* set while a start from the position would miss a prepared transaction's outbox entries */
    bool catching_up;
    int64_t reads_valid_from_ms; /* a SELECT begun earlier may have missed a settled commit */

    const struct config *config;
    int64_t window_ms;
    struct fence **fences; /* the source's comes first */
    size_t fence_count;
    struct mark *marks; /* unsettled, oldest first */
    size_t mark_count;
    struct coordinate chased; /* an end of the binlog that the stream has not reached, and since when */
    int64_t chased_ms;
};

/* The fill window, with the stated lag of readers that cannot be asked. */
int64_t timeline_window_ms(const struct config *config);
void timeline_init(struct timeline *timeline, const struct config *config);
void timeline_free(struct timeline *timeline);

/* Sets fences on a server and on the readers, in place of any earlier ones. */
void timeline_watch(struct timeline *timeline, const struct server *source);

/* Nothing more settles until it has been visible for a whole window from now. */
void timeline_restart(struct timeline *timeline);

/* Makes `position` the checkpoint's place at once. For a start, or a jump after which every rule is owed a resync. */
void timeline_rebase(struct timeline *timeline, const struct position *position);

/* A group has ended at `position`. */
void timeline_step(struct timeline *timeline, const struct position *position);

/* Call often. Nothing settles that was not visible at `oldest_read_ms`, when the oldest unapplied SELECT began. */
void timeline_tick(struct timeline *timeline, const struct position *position, int64_t now_ms, int64_t oldest_read_ms);

/* Whether a mark is long overdue. If so, and `why` is not NULL, appends the reason. */
bool timeline_stuck(const struct timeline *timeline, int64_t now_ms, struct buf *why);

/* For how long the stream has been behind an end of the binlog. */
int64_t timeline_lag_ms(const struct timeline *timeline, int64_t now_ms);
