/*
 * A shard's hash table: chains of items, linked by their offsets from `base`. The number of buckets is fixed, so no
 * write waits for a rehash, and a key never leaves its bucket, so a scan by bucket misses nothing.
 *
 * A link's spare bits are a filter: each key from there to the chain's end has set the one that its hash picks. So the
 * search for an absent key, which every new key begins with, seldom has to wait for another key's item.
 */
#pragma once

#include "store/item.h"

enum {
    CACHE_LINE = 64,
    INDEX_FILTER_BITS = 10, /* the low bits of a link; the others hold the offset, in units of ITEM_ALIGNMENT */
    INDEX_MAX_SPAN = ITEM_ALIGNMENT << (32 - INDEX_FILTER_BITS),
};

struct index {
    char *base;        /* lies before every item, by less than INDEX_MAX_SPAN, so that a link of 0 can end a chain */
    uint32_t *buckets; /* zeroed when empty */
    uint32_t bucket_count;
    uint64_t seed;
};

/* The low half picks the bucket; the high half is free to pick a shard. */
uint64_t index_hash(uint64_t seed, struct slice key);

struct item *index_find(const struct index *index, struct slice key, uint64_t hash);
/* These two need no lock. The second reads the bucket, to fetch so many cache lines of its first item. */
void index_prefetch_bucket(const struct index *index, uint64_t hash);
void index_prefetch_chain(const struct index *index, uint64_t hash, unsigned lines);
void index_add(struct index *index, struct item *item, uint64_t hash);
void index_remove(struct index *index, const struct item *item);

/* Redirects the link to `item`, which the caller then copies to `target`. */
void index_move(struct index *index, const struct item *item, const struct item *target);

/* The item that a bucket or an item's `next` leads to, or NULL. */
static inline struct item *index_follow(const struct index *index, uint32_t link)
{
    return link ? (struct item *)(index->base + (size_t)(link >> INDEX_FILTER_BITS) * ITEM_ALIGNMENT) : NULL;
}
