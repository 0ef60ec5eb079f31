#include "store/index.h"

#include <xxhash.h>

uint64_t index_hash(uint64_t seed, struct slice key)
{
    return XXH3_64bits_withSeed(key.data, key.size, seed);
}

static uint32_t *bucket_of(const struct index *index, uint64_t hash)
{
    return &index->buckets[(hash & UINT32_MAX) * index->bucket_count >> 32];
}

static uint32_t filter_bit(uint64_t hash)
{
    return 1U << ((hash & UINT8_MAX) * INDEX_FILTER_BITS >> 8);
}

/* A link to `item`, with the filter of another link. */
static uint32_t make_link(const struct index *index, const struct item *item, uint32_t other)
{
    uint32_t place = (uint32_t)((const char *)item - index->base) / ITEM_ALIGNMENT;
    return place << INDEX_FILTER_BITS | (other & ((1U << INDEX_FILTER_BITS) - 1));
}

/* The link that leads to `item`, which must be in the index. */
static uint32_t *link_to(const struct index *index, const struct item *item)
{
    uint32_t *link = bucket_of(index, index_hash(index->seed, item_key(item)));
    for (struct item *at; (at = index_follow(index, *link)) != item;)
        link = &at->next;
    return link;
}

struct item *index_find(const struct index *index, struct slice key, uint64_t hash)
{
    for (uint32_t link = *bucket_of(index, hash); link & filter_bit(hash);) {
        struct item *item = index_follow(index, link);
        if (slice_equal(item_key(item), key))
            return item;
        link = item->next;
    }
    return NULL;
}

void index_prefetch_bucket(const struct index *index, uint64_t hash)
{
    __builtin_prefetch(bucket_of(index, hash));
}

void index_prefetch_chain(const struct index *index, uint64_t hash, unsigned lines)
{
    uint32_t link = __atomic_load_n(bucket_of(index, hash), __ATOMIC_RELAXED);
    for (size_t i = 0; link & filter_bit(hash) && i < lines; i++)
        __builtin_prefetch((const char *)index_follow(index, link) + i * CACHE_LINE);
}

/* Atomic, since prefetching reads a bucket without the lock. */
static void set_link(uint32_t *link, uint32_t value)
{
    __atomic_store_n(link, value, __ATOMIC_RELAXED);
}

void index_add(struct index *index, struct item *item, uint64_t hash)
{
    uint32_t *bucket = bucket_of(index, hash);
    item->next = *bucket;
    set_link(bucket, make_link(index, item, item->next) | filter_bit(hash));
}

void index_remove(struct index *index, const struct item *item)
{
    set_link(link_to(index, item), item->next);
}

void index_move(struct index *index, const struct item *item, const struct item *target)
{
    uint32_t *link = link_to(index, item);
    set_link(link, make_link(index, target, *link));
}
