/*
 * Keeps the shared Redis structures of prefilled rules whole or absent. A member is added only to a structure that is
 * there. If the server answers that it is not, as after an eviction or for a new key, the structure waits here to be
 * rebuilt (rebuilder.h), and the change counts as unacknowledged until it has been.
 *
 * A rebuild writes a draft in one command: the members that a SELECT has found, and then every change that the SELECT
 * may have missed. Those are the changes in the ledger when it began, and the changes that have been sent since.
 */
#pragma once

#include "cache/cache.h"
#include "core/ledger.h"

struct structure_draft {
    struct buf key; /* the Redis key and its mark, with no member */
    struct route_id route;
    struct buf read, changed; /* cache operations */
};

/* One for each target. A zeroed struct has nothing to rebuild. */
struct rebuilds {
    struct ledger waiting;          /* keys as a draft's; an entry's sequence is what had been acknowledged before it */
    struct structure_draft *drafts; /* for the oldest of those, sorted by key */
    size_t draft_count;
    size_t op_count, size;           /* in all the drafts */
    uint64_t acknowledged;           /* by the server, whether or not it had the structures */
    uint64_t held_at, written_until; /* the last drafts hold `acknowledged` at the first until it reaches the second */
};

void rebuilds_free(struct rebuilds *rebuilds);

/* After each serve(): takes the cache's reports of absent structures, and holds back its `acknowledged` for them. */
void rebuilds_take_events(struct rebuilds *rebuilds, struct cache *cache);
/* Whether structures are waiting, and the server has acknowledged the last that were rebuilt. */
bool rebuilds_are_due(const struct rebuilds *rebuilds);

/* Opens drafts for up to `most` waiting structures, with what the ledger has for them on this target. */
void rebuilds_begin(struct rebuilds *rebuilds, size_t most, const struct ledger *ledger, uint32_t target);
/* Each adds an operation on a member to its structure's draft, if there is one. */
void rebuilds_add_read(struct rebuilds *rebuilds, const struct cache_op *op);
void rebuilds_add_change(struct rebuilds *rebuilds, const struct cache_op *op);
/* Drops the drafts, whose structures go on waiting. */
void rebuilds_abandon(struct rebuilds *rebuilds);
/* Drops the drafts, and their structures wait no more once the cache has acknowledged all that it has been sent. */
void rebuilds_end(struct rebuilds *rebuilds, const struct cache *cache);
