/*
 * Why a key that the audit finds is wrong. For some thousands of keys, stoker remembers the value that was last known
 * to be right, from the stream or from an audit, and the one before the key's last change:
 *
 *     the cache holds                         so
 *     the value that was right                the row has changed, and the binlog did not say
 *     the value from before the last change   an old row was stored after the last pass
 *     any other, though the row is the same   someone else writes the key
 */
#pragma once

#include "core/state.h"

enum {
    CAUSE_UNLOGGED = 1 << 0,
    CAUSE_READER = 1 << 1,
    CAUSE_LATE_FILL = 1 << 2,
    CAUSE_WRITER = 1 << 3,
    CAUSE_SPELLING = 1 << 4,
    CAUSE_WATCH = 1 << 5,
};

void causes_note_change(struct core *core, const struct route *route, const struct effect *effect);
/* Takes what the running audit saw. Returns the causes that fit, if the key is wrong. */
unsigned causes_note_sighting(struct core *core, const struct route *route, struct slice key,
                              const struct sighting *sighting);
/* The mark that a delete rule's key had when an audit last saw it with a row; or 0. */
uint64_t causes_recall_mark(const struct core *core, const struct route *route, struct slice key);

/* Appends the causes in words, each with its remedy. */
void causes_describe(unsigned causes, struct buf *out);
