#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

enum { KEPT_CAPACITY = 4 << 20 };

void buf_grow(struct buf *buf, size_t extra)
{
    size_t needed = buf->size + extra + 1;
    size_t doubled = buf->capacity * 2 + 64;
    buf->capacity = needed > doubled ? needed : doubled;
    buf->data = xrealloc(buf->data, buf->capacity);
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_reset(struct buf *buf)
{
    if (buf->capacity > KEPT_CAPACITY)
        buf_free(buf);
    buf->size = 0;
}

void buf_consume(struct buf *buf, size_t count)
{
    if (count == buf->size) {
        buf_reset(buf);
        return;
    }
    buf->size -= count;
    memmove(buf->data, buf->data + count, buf->size);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    va_start(args, format);
    vsnprintf(buf_reserve(buf, size + 1), size + 1, format, args);
    va_end(args);
    buf->size += size;
}

void buf_add_padded(struct buf *buf, uint64_t number, unsigned width)
{
    unsigned digits = 1;
    for (uint64_t limit = 10; digits < 20 && number >= limit; limit *= 10)
        digits++;
    if (digits < width)
        digits = width;
    char *out = buf_reserve(buf, digits);
    buf->size += digits;
    for (; digits >= 2; number /= 100) { /* each division waits for the one before, so take two digits from it */
        unsigned pair = (unsigned)(number % 100);
        out[--digits] = (char)('0' + pair % 10);
        out[--digits] = (char)('0' + pair / 10);
    }
    if (digits > 0)
        out[0] = (char)('0' + number);
}

void buf_add_int(struct buf *buf, int64_t number)
{
    if (number < 0)
        buf_add_char(buf, '-');
    buf_add_uint(buf, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void buf_add_le(struct buf *buf, uint64_t number, size_t size)
{
    for (; size > 0; size--, number >>= 8)
        buf_add_char(buf, (char)number);
}

const char *buf_text(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return buf->data;
}
