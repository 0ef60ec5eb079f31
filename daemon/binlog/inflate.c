#include "binlog/inflate.h"

#include <libdeflate.h>

#include "base/cursor.h"
#include "binlog/event.h"

enum { METHOD_MASK = 0xF0, METHOD_ZLIB = 0x80, NO_WRAPPER = 0x08, SIZE_BYTES_MASK = 0x07, BEST_RATIO = 1032 };

bool inflate_is_too_large(struct slice packed)
{
    struct cursor in = cursor_over(packed);
    uint64_t flags = cursor_le(&in, 1);
    return cursor_be(&in, flags & SIZE_BYTES_MASK) > EVENT_MAX_SIZE;
}

bool inflate_mariadb(struct libdeflate_decompressor *inflater, struct slice packed, struct buf *out)
{
    struct cursor in = cursor_over(packed);
    uint64_t flags = cursor_le(&in, 1);
    uint64_t size = cursor_be(&in, flags & SIZE_BYTES_MASK);
    struct slice data = cursor_rest(&in);
    if (in.failed || (flags & METHOD_MASK) != METHOD_ZLIB || size > EVENT_MAX_SIZE || size > data.size * BEST_RATIO)
        return false;
    buf_reset(out);
    char *plain = buf_reserve(out, size);
    out->size = size;
    if (flags & NO_WRAPPER)
        return libdeflate_deflate_decompress(inflater, data.data, data.size, plain, size, NULL) == LIBDEFLATE_SUCCESS;
    return libdeflate_zlib_decompress(inflater, data.data, data.size, plain, size, NULL) == LIBDEFLATE_SUCCESS;
}
