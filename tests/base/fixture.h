/* What the tests of the I/O-free parts share: checks on bytes, and a seeded generator. */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "unit.h"

/* Initialises a slice with a string literal, which may hold NUL bytes. */
#define LITERAL(text)                                                                                                  \
    {                                                                                                                  \
        (text), sizeof(text) - 1                                                                                       \
    }
#define BYTES(text) ((struct slice)LITERAL(text))

static inline void assert_bytes(struct slice actual, struct slice expected)
{
    if (!slice_equal(actual, expected))
        fail_msg("got \"%.*s\" (%zu bytes), not \"%.*s\" (%zu)", SLICE_ARGS(actual), actual.size, SLICE_ARGS(expected),
                 expected.size);
}

/* Checks the buffer's contents, and frees it for the next case. */
static inline void assert_drained(struct buf *actual, const char *expected)
{
    assert_bytes(buf_slice(actual), slice_of(expected));
    buf_free(actual);
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

static inline uint64_t random_bits(uint64_t *state)
{
    uint64_t high = random_below(state, UINT32_MAX);
    return high << 32 | random_below(state, UINT32_MAX);
}

static inline void add_repeated(struct buf *buf, char byte, size_t count)
{
    memset(buf_reserve(buf, count), byte, count);
    buf->size += count;
}

/* A heap copy with no slack, so that ASan sees a read past its end. */
static inline char *exact_copy(struct slice bytes)
{
    return memcpy(xcalloc(bytes.size ? bytes.size : 1, 1), bytes.data, bytes.size);
}
