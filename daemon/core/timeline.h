/*
 * Decides what is settled, and how far behind the stream is.
 *
 * Each transaction gets the next sequence number, and every so often a mark records the position at a number. A mark is
 * settled once every fence showed its position a fill window ago. In a long backlog the fences are ahead of the stream,
 * and a transaction is settled as it arrives.
 *
 * For one window after a start, none of the fences' samples is old enough. A transaction may then settle by its age, if
 * the binlog gives that: a commit becomes visible within the fence's grace of being logged. The source's first sample
 * must still show it, so that stoker's own SELECTs see it. Should a stall or a step of the server's clock have misled
 * this, the late pass undoes a fill that the second pass would have.
 *
 * Age does not count after a later reset. A transaction settles all before it, and an old commit of a new server can
 * follow a young one of the last.
 */
#pragma once

#include "config/config.h"
#include "model/fence_sample.h"

struct mark {
    uint64_t sequence;
    struct position position;
    int64_t made_ms;
    int64_t caught_up_ms; /* the timeline's, when the mark was made */
    bool bars_checkpoint;
};

/* One server's samples. */
struct fence_history {
    struct fence_sample in_force; /* the newest that is a window old */
    struct fence_sample *samples; /* the later ones, oldest first */
    size_t sample_count;
    int64_t grace_ms;
};

/* Where the binlog ended at some time. */
struct binlog_end {
    struct binlog_offset at;
    int64_t asked_ms;
};

struct timeline {
    struct position position;         /* where the latest transaction ends */
    uint64_t sequence;                /* of that transaction */
    bool is_open;                     /* it has not been handed over in full */
    uint64_t settled;                 /* this number and all before it are */
    struct mark last_safe;            /* the newest place for a checkpoint */
    int64_t reads_valid_from_ms;      /* a SELECT begun earlier may have missed a settled commit */
    int64_t caught_up_ms;             /* every commit before this time has been handed over; 0 until the first attach */
    struct binlog_offset backlog_end; /* of the binlog, at the latest attach */
    struct position replay_end; /* an earlier run had sent the first passes up to here; unknown once that is passed */

    const struct config *config;
    int64_t window_ms;
    bool bars_checkpoint; /* a start from `position` would miss a prepared transaction's outbox entries */
    bool settles_on_arrival;
    bool has_first_fences;        /* they have not been reset since the start */
    bool follows_crash;           /* the last run's writes may yet land, which only a second pass would undo */
    int64_t aged_until_ms;        /* a transaction that was logged before this is old enough to settle; or INT64_MIN */
    struct fence_history *fences; /* the source's comes first */
    size_t fence_count;
    struct mark last_settled;
    struct mark *marks; /* unsettled, oldest first */
    size_t mark_count;
    struct binlog_end *ends; /* that the stream has yet to reach, oldest first */
    size_t end_count;
    struct binlog_offset reached;
};

void timeline_init(struct timeline *timeline, const struct config *config);
void timeline_free(struct timeline *timeline);

/* Forgets every sample and mark, so nothing more settles until it has been visible for a whole window from now. */
void timeline_reset(struct timeline *timeline, size_t fence_count);
/* Takes over the sample's position. */
void timeline_add_sample(struct timeline *timeline, size_t fence, struct fence_sample *sample);
/* The stream goes on from `position`. With `rebases`, that is at once the checkpoint's place too. */
void timeline_move(struct timeline *timeline, const struct position *position, bool rebases);

/* The transaction was in the binlog by `logged_ms`. */
void timeline_begin_transaction(struct timeline *timeline, const struct position *end, bool bars_checkpoint,
                                int64_t logged_ms);
void timeline_end_transaction(struct timeline *timeline);
/* In a backlog from before the first sample, the binlog's own timestamps are all that tells how old a commit is. */
void timeline_note_timestamp(struct timeline *timeline, uint32_t timestamp, int64_t now_ms, int64_t unix_ms);

/* Nothing settles that was not visible at `oldest_read_ms`, when the oldest undelivered SELECT began. */
void timeline_tick(struct timeline *timeline, int64_t now_ms, int64_t oldest_read_ms);

/* A time by which the source showed the transaction: 0 if it is settled, and INT64_MAX if it may not show it yet. */
int64_t timeline_visible_ms(const struct timeline *timeline, uint64_t sequence);
/* A time after which every transaction with a higher number happened; INT64_MIN if none is known. */
int64_t timeline_since_ms_after(const struct timeline *timeline, uint64_t sequence);
/* The fence for which a mark is long overdue, or -1. */
int timeline_stuck_fence(const struct timeline *timeline, int64_t now_ms);
/* The most that the oldest commit which has not been handed over can be old. */
int64_t timeline_lag_ms(const struct timeline *timeline, int64_t now_ms);

/* The time from a key's second pass to its late pass; 0 if there is none. */
static inline int64_t late_pass_delay_ms(const struct config *config)
{
    bool has_late_pass = config->fill_window_ms > 0 && config->late_fill_window_ms > config->fill_window_ms;
    return has_late_pass ? config->late_fill_window_ms - config->fill_window_ms : 0;
}

static inline bool timeline_is_settled(const struct timeline *timeline)
{
    return timeline->settled >= timeline->sequence;
}

static inline bool timeline_in_backlog(const struct timeline *timeline)
{
    return !offset_before(timeline->backlog_end, timeline->position.at);
}

static inline bool timeline_is_replaying(const struct timeline *timeline)
{
    return position_is_known(&timeline->replay_end);
}
