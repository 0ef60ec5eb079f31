/* One key and its value, as they lie in a shard: this header, the key, the value, and padding to 8 bytes. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* Times are whole seconds of store_now(). */
#define ITEM_NEVER UINT32_MAX

enum { ITEM_ALIGNMENT = 8, ITEM_MAX_READS = 3 };

struct item {
    uint64_t cas;     /* changes with every write */
    uint32_t next;    /* the index's link to the next item of this bucket */
    uint32_t flags;   /* the client's own */
    uint32_t expires; /* the first second in which the item is gone, or ITEM_NEVER */
    uint32_t accessed;
    uint32_t value_size;
    uint8_t key_size;
    unsigned reads : 2;   /* up to ITEM_MAX_READS; an item that has any is hot */
    unsigned renewed : 1; /* rewritten where it lay, so younger than its place suggests */
    unsigned dead : 1;    /* out of the index; only its size still matters */
    char bytes[];
};

static inline uint32_t item_size_for(size_t key_size, size_t value_size)
{
    size_t size = offsetof(struct item, bytes) + key_size + value_size;
    return (uint32_t)((size + ITEM_ALIGNMENT - 1) / ITEM_ALIGNMENT * ITEM_ALIGNMENT);
}

static inline uint32_t item_size(const struct item *item)
{
    return item_size_for(item->key_size, item->value_size);
}

static inline struct slice item_key(const struct item *item)
{
    return (struct slice){item->bytes, item->key_size};
}

static inline struct slice item_value(const struct item *item)
{
    return (struct slice){item->bytes + item->key_size, item->value_size};
}

static inline bool item_expired(const struct item *item, uint32_t now)
{
    return item->expires <= now;
}
