/* What the store's tests share: numbered keys, checkable values and a seeded generator. */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "store/slot.h"
#include "unit.h"

enum { MB = 1 << 20 };

/* "PREFIX:NUMBER", valid until the end of the enclosing block. */
#define KEY(prefix, number) format_key((char[32]){0}, prefix, number)

static inline struct slice format_key(char text[32], const char *prefix, unsigned number)
{
    return (struct slice){text, (size_t)snprintf(text, 32, "%s:%07u", prefix, number)};
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

static inline void add_repeated(struct buf *buf, char byte, size_t count)
{
    memset(buf_reserve(buf, count), byte, count);
    buf->size += count;
}

static inline bool put_sized(struct store *store, struct slice key, size_t size, uint32_t ttl)
{
    static const char zeros[STORE_MAX_VALUE + 1];
    return store_put(store, key, (struct slice){zeros, size}, ttl, false);
}

/* Reads a key as an application would, which makes it hot. */
static inline bool read_key(struct store *store, struct slice key)
{
    struct slot slot;
    slot_open(&slot, store, key);
    bool present = slot.item != NULL;
    if (present)
        slot_count_read(&slot);
    slot_close(&slot);
    return present;
}

static inline void put_range(struct store *store, const char *prefix, unsigned count, size_t size, uint32_t ttl)
{
    for (unsigned i = 0; i < count; i++)
        assert_true(put_sized(store, KEY(prefix, i), size, ttl));
}

/* Returns how many of the keys were present. */
static inline unsigned read_range(struct store *store, const char *prefix, unsigned count)
{
    unsigned present = 0;
    for (unsigned i = 0; i < count; i++)
        present += read_key(store, KEY(prefix, i));
    return present;
}

static inline int make_small_store(void **state)
{
    *state = store_new(STORE_MIN_MEMORY);
    return 0;
}

static inline int free_store(void **state)
{
    store_free(*state);
    return 0;
}

#define WITH_SMALL_STORE(test) cmocka_unit_test_setup_teardown(test, make_small_store, free_store)
