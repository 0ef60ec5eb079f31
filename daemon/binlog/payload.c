#include "binlog/payload.h"

#include "base/cursor.h"
#include "binlog/event.h"

enum { FIELD_END = 0, FIELD_COMPRESSION = 2 };
enum { COMPRESSION_ZSTD = 0, COMPRESSION_NONE = 255 };

bool payload_open(struct payload *payload, struct slice body, struct error *error)
{
    struct cursor in = cursor_over(body);
    uint64_t compression = COMPRESSION_NONE;
    for (uint64_t field; (field = cursor_packed(&in)) != FIELD_END;) {
        struct cursor value = cursor_over(cursor_take(&in, cursor_packed(&in)));
        if (field == FIELD_COMPRESSION)
            compression = cursor_packed(&value);
    }
    if (in.failed || (compression != COMPRESSION_ZSTD && compression != COMPRESSION_NONE))
        return FAIL(error, "a compressed transaction has a header that stoker cannot read");
    if (!payload->zstd && !(payload->zstd = ZSTD_createDCtx()))
        return FAIL(error, "out of memory");
    ZSTD_DCtx_reset(payload->zstd, ZSTD_reset_session_only);
    payload->input = (ZSTD_inBuffer){in.at, cursor_left(&in), 0};
    payload->compressed = compression == COMPRESSION_ZSTD;
    payload->open = true;
    return true;
}

/* Extends the event towards `size` bytes, as far as the input goes. Returns false if the input is damaged. */
static bool fill(struct payload *payload, size_t size)
{
    enum { STEP = 1 << 20 }; /* so that a false size allocates nothing */
    ZSTD_inBuffer *input = &payload->input;
    for (size_t got = 1; got > 0 && payload->event.size < size; payload->event.size += got) {
        size_t wanted = size - payload->event.size < STEP ? size - payload->event.size : STEP;
        ZSTD_outBuffer output = {buf_reserve(&payload->event, wanted), wanted, 0};
        if (payload->compressed) {
            do {
                if (ZSTD_isError(ZSTD_decompressStream(payload->zstd, &output, input)))
                    return false;
            } while (output.pos == 0 && input->pos < input->size);
        } else {
            output.pos = input->size - input->pos < wanted ? input->size - input->pos : wanted;
            memcpy(output.dst, (const char *)input->src + input->pos, output.pos); // NOLINT: reserved, so not NULL
            input->pos += output.pos;
        }
        got = output.pos;
    }
    return true;
}

/* Keeps the start of an event of `size` bytes, and passes over the rest. */
static bool fill_start(struct payload *payload, size_t size)
{
    size_t passed = 0;
    while (size - passed > EVENT_KEPT_SIZE) {
        size_t wanted = size - passed < 2 * (size_t)EVENT_KEPT_SIZE ? size - passed : 2 * (size_t)EVENT_KEPT_SIZE;
        if (!fill(payload, wanted) || payload->event.size != wanted)
            return false;
        passed += wanted - EVENT_KEPT_SIZE;
        payload->event.size = EVENT_KEPT_SIZE;
    }
    return true;
}

bool payload_next(struct payload *payload, struct slice *event, struct error *error)
{
    buf_reset(&payload->event);
    bool intact = fill(payload, EVENT_HEADER_SIZE);
    if (intact && payload->event.size == 0) {
        payload->open = false;
        return true;
    }
    struct cursor header = cursor_over(buf_slice(&payload->event));
    cursor_take(&header, EVENT_SIZE_AT);
    size_t size = cursor_le(&header, 4);
    if (!intact ||
        !(size > EVENT_MAX_SIZE ? fill_start(payload, size) : fill(payload, size) && payload->event.size == size))
        return FAIL(error, "a compressed transaction is damaged");
    *event = buf_slice(&payload->event);
    return true;
}

void payload_free(struct payload *payload)
{
    ZSTD_freeDCtx(payload->zstd);
    buf_free(&payload->event);
}
