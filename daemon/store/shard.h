/*
 * A shard places and evicts items within one fixed mapping. It does no locking.
 *
 * Items lie end to end, whatever their sizes, so there are no size classes to balance:
 *
 *     | buckets | written or kept in this lap |   gap   | left from the last lap | unused |
 *               0                            head      tail                     end    capacity
 *
 * A new item goes at `head`. When the gap is too small, a sweep advances `tail`: a dead, expired or evicted item joins
 * the gap, and any other slides down to `head`. Once `head` reaches the top, a new lap starts at 0.
 *
 * - Nothing is evicted while live items fill at most 7/8 of the capacity. The last eighth bounds the cost of sliding.
 * - Above that, the oldest items that nobody has read go first. Items that were read are hot, and are safe from any
 *   amount of writing while they fill at most 2/3 of the capacity. Beyond it, each lap forgets one of their reads.
 * - A rewrite of the same size stays in place. A lap starts early when half of what it would cover is dead, so the
 *   pages touched follow the live data and not the cap.
 */
#pragma once

#include "store/groups.h"
#include "store/index.h"
#include "store/store.h"

struct shard_usage {
    uint64_t items, bytes;      /* now, with expired items that nothing has noticed yet */
    uint64_t writes, evictions; /* since the start */
};

struct shard {
    struct index index;
    struct groups groups;
    const struct grouper *grouper; /* or NULL */
    size_t mapped;
    bool has_huge_pages;
    char *items;
    uint32_t capacity, head, tail, end;
    uint32_t hot_bytes;
    uint32_t first_expiry;     /* no item expires earlier */
    uint64_t added_since_reap; /* bytes */
    struct shard_usage usage;
};

/* `memory` must be at most INDEX_MAX_SPAN, and over three times the largest item. */
void shard_init(struct shard *shard, size_t memory, uint64_t seed);
void shard_destroy(struct shard *shard);

/* Drops every item and gives the pages back to the system. */
void shard_clear(struct shard *shard);

/* The key's item, or NULL if it has none or it has expired. */
struct item *shard_find(struct shard *shard, struct slice key, uint64_t hash, uint32_t now);

/*
 * Makes an item with this key and value, in place of `old`, the key's present item or NULL. The caller sets its flags,
 * cas and expiry. Any other item may move or go, so neither slice may point into the shard.
 */
struct item *shard_write(struct shard *shard, struct item *old, struct slice key, uint64_t hash, struct slice value,
                         uint32_t now);

/* Replaces the grouper, and moves each item that it finds new groups for. */
void shard_regroup(struct shard *shard, const struct grouper *grouper, uint32_t now);

void shard_remove(struct shard *shard, struct item *item);
void shard_set_expiry(struct shard *shard, struct item *item, uint32_t expires);
void shard_count_read(struct shard *shard, struct item *item);
