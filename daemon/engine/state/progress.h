/*
 * How far the caches have got, and the checkpoint that records it. A settled mark becomes the checkpoint in stages:
 * its second passes are sent, its queries are run, its rows are read again, all of that is acknowledged, and the file
 * is replaced. What is owed is noted before the acknowledgements are awaited, so that a sweep counts as paid only once
 * its writes are in.
 */
#pragma once

#include "engine/jobs/reread.h"
#include "state/saver.h"

enum progress_stage {
    PROGRESS_IDLE,
    PROGRESS_RELEASING,
    PROGRESS_QUERYING,
    PROGRESS_REREADING,
    PROGRESS_ACKNOWLEDGING,
    PROGRESS_SAVING
};

/* A position, and how many effects each target had been sent by then. */
struct receipt {
    struct position position;
    uint64_t *sent;
    struct arrivals arrivals;
    uint64_t ticket; /* the rounds before it must pass before `sent` is counted; 0 once they have */
};

struct progress {
    struct position applied; /* the caches have acknowledged the first passes up to here */
    struct position saved;   /* the checkpoint on disk */
    struct error problem;    /* why it cannot be written; empty text if it can */

    const struct crew *crew;
    const struct rereader *rereader;
    struct saver *saver;
    struct receipt applying, saving;
    enum progress_stage stage;
    uint64_t sequence, rereads;
    bool draining, is_last, drained; /* the last checkpoint is one that was begun while draining, at the very end */
    int64_t next_ms, log_ms;
    struct buf text;
};

void progress_init(struct progress *progress, const struct crew *crew, const struct rereader *rereader);
void progress_free(struct progress *progress);
void progress_tend(struct progress *progress, int64_t now_ms);
/* For a stop: from now on, saves without pauses. Returns whether the stream's position and all that is owed are saved.
 */
bool progress_drain(struct progress *progress);
/* For a start, a jump or a replay: the stream goes on from `position`, which is from now on the one to save. */
void progress_rebase(struct progress *progress, const struct position *position);
/* Saves what is owed, at the same position, and waits for the disk. progress_tend() must not be called meanwhile. */
bool progress_save_debts(struct progress *progress, struct error *error);
