#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/per_row.h"

enum { KEPT_CAPACITY = 4 << 20 };

OUT_OF_LINE void buf_grow(struct buf *buf, size_t extra)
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

static char *put_pair(char *out, uint64_t number)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
                                "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
                                "8081828384858687888990919293949596979899";
    return mempcpy(out, pairs + number * 2, 2);
}

char *put_digits(char *out, uint64_t number)
{
    if (number >= 10000) {
        size_t low = number % 10000;
        out = put_digits(out, number / 10000);
        return put_pair(put_pair(out, low / 100), low % 100);
    }
    size_t high = number / 100, low = number % 100;
    if (high >= 10)
        out = put_pair(out, high);
    else if (high > 0)
        *out++ = (char)('0' + high);
    if (number >= 10)
        return put_pair(out, low);
    *out = (char)('0' + low);
    return out + 1;
}

void buf_add_padded(struct buf *buf, uint64_t number, unsigned width)
{
    char *start = buf_reserve(buf, width + MAX_DIGITS), *at = start + width;
    uint64_t rest = number;
    for (; at - start >= 2; rest /= 100)
        put_pair(at -= 2, rest % 100);
    if (at > start) {
        *start = (char)('0' + rest % 10);
        rest /= 10;
    }
    buf_commit(buf, rest > 0 ? put_digits(start, number) : start + width);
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
