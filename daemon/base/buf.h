/* A growing byte buffer. A zeroed struct is empty; any append may move `data`. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

struct buf {
    char *data;
    size_t size, capacity;
};

void buf_grow(struct buf *buf, size_t extra);
void buf_free(struct buf *buf);
/* Empties the buffer, and gives back its memory if one huge value has inflated it. */
void buf_reset(struct buf *buf);
/* Removes the first `count` bytes. */
void buf_consume(struct buf *buf, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
enum { MAX_DIGITS = 20 };
/* Writes a number in decimal, and returns the end. */
char *put_digits(char *out, uint64_t number);
/* Decimal digits, padded with zeros to at least `width`, which is not 0. */
void buf_add_padded(struct buf *buf, uint64_t number, unsigned width);
void buf_add_int(struct buf *buf, int64_t number);
/* The low `size` bytes of a number, least significant first. */
void buf_add_le(struct buf *buf, uint64_t number, size_t size);
/* The contents as a C string, valid until the next change. */
const char *buf_text(struct buf *buf);

/* Room for `extra` bytes at the end. The caller writes them and adds to `size`. */
static inline char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->capacity - buf->size <= extra)
        buf_grow(buf, extra);
    return buf->data + buf->size;
}

/* Takes in what was written to reserved room, up to `end`. */
static inline void buf_commit(struct buf *buf, const char *end)
{
    buf->size = (size_t)(end - buf->data);
}

static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buf_reserve(buf, size), data, size);
    buf->size += size;
}

static inline void buf_add_char(struct buf *buf, char byte)
{
    *buf_reserve(buf, 1) = byte;
    buf->size++;
}

static inline void buf_add_slice(struct buf *buf, struct slice s)
{
    buf_add(buf, s.data, s.size);
}

static inline void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

static inline void buf_add_uint(struct buf *buf, uint64_t number)
{
    buf_commit(buf, put_digits(buf_reserve(buf, MAX_DIGITS), number));
}

static inline struct slice buf_slice(const struct buf *buf)
{
    return (struct slice){buf->data ? buf->data : "", buf->size};
}
