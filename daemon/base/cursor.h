/* Bounds-checked reading of wire data. Reading past the end yields zeros and sets `failed`, so check only once. */
#pragma once

#include <endian.h>
#include <stdint.h>

#include "base/slice.h"

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(struct slice s)
{
    return (struct cursor){(const uint8_t *)s.data, (const uint8_t *)s.data + s.size, false};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return (size_t)(c->end - c->at);
}

/* The next `size` bytes, or an empty slice. */
static inline struct slice cursor_take(struct cursor *c, uint64_t size)
{
    struct slice taken = {(const char *)c->at, size};
    if (size > cursor_left(c)) {
        c->failed = true;
        c->at = c->end;
        taken.size = 0;
    }
    c->at += taken.size;
    return taken;
}

static inline struct slice cursor_rest(struct cursor *c)
{
    return cursor_take(c, cursor_left(c));
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_le(struct cursor *c, size_t size)
{
    uint64_t number = 0;
    if (size < 8 && cursor_left(c) >= 8) { /* one load, whatever the size */
        memcpy(&number, c->at, 8);
        c->at += size;
        return le64toh(number) & ((1ULL << size * 8) - 1);
    }
    struct slice s = cursor_take(c, size);
    for (size_t i = s.size; i-- > 0;)
        number = number << 8 | (uint8_t)s.data[i];
    return number;
}

/* A big-endian number of up to 8 bytes. */
static inline uint64_t cursor_be(struct cursor *c, size_t size)
{
    struct slice s = cursor_take(c, size);
    uint64_t number = 0;
    for (size_t i = 0; i < s.size; i++)
        number = number << 8 | (uint8_t)s.data[i];
    return number;
}

/* A little-endian two's complement number of 1 to 8 bytes. */
static inline int64_t cursor_signed(struct cursor *c, size_t size)
{
    uint64_t sign = 1ULL << ((size * 8 - 1) & 63);
    return (int64_t)((cursor_le(c, size) ^ sign) - sign);
}

/* MySQL's length-encoded integer. */
static inline uint64_t cursor_packed(struct cursor *c)
{
    uint64_t first = cursor_le(c, 1);
    return first < 252 ? first : cursor_le(c, first == 252 ? 2 : first == 253 ? 3 : 8);
}
