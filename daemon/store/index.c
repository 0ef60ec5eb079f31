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

static uint32_t offset_of(const struct index *index, const struct item *item)
{
    return (uint32_t)((const char *)item - index->base);
}

/* The link that leads to `item`, which must be in the index. */
static uint32_t *link_to(const struct index *index, const struct item *item)
{
    uint32_t *link = bucket_of(index, index_hash(index->seed, item_key(item)));
    while (*link != offset_of(index, item))
        link = &((struct item *)(index->base + *link))->next;
    return link;
}

struct item *index_find(const struct index *index, struct slice key, uint64_t hash)
{
    struct item *item = index_follow(index, *bucket_of(index, hash));
    while (item && !slice_equal(item_key(item), key))
        item = index_follow(index, item->next);
    return item;
}

void index_prefetch_bucket(const struct index *index, uint64_t hash)
{
    __builtin_prefetch(bucket_of(index, hash), 1);
}

void index_prefetch_chain(const struct index *index, uint64_t hash)
{
    __builtin_prefetch(index->base + __atomic_load_n(bucket_of(index, hash), __ATOMIC_RELAXED));
}

/* Atomic, since prefetching reads a bucket without the lock. */
static void set_link(uint32_t *link, uint32_t offset)
{
    __atomic_store_n(link, offset, __ATOMIC_RELAXED);
}

void index_add(struct index *index, struct item *item, uint64_t hash)
{
    uint32_t *bucket = bucket_of(index, hash);
    item->next = *bucket;
    set_link(bucket, offset_of(index, item));
}

void index_remove(struct index *index, const struct item *item)
{
    set_link(link_to(index, item), item->next);
}

void index_move(struct index *index, const struct item *item, const struct item *target)
{
    set_link(link_to(index, item), offset_of(index, target));
}
