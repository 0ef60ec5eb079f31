#include "binlog/event.h"

#include <libdeflate.h>

#include "base/cursor.h"

enum { CHECKSUM_SIZE = 4, CHECKSUM_CRC32 = 1 };

bool event_parse(struct event *event, struct slice bytes, bool *checksums, struct error *error)
{
    struct cursor in = cursor_over(bytes);
    event->timestamp = (uint32_t)cursor_le(&in, 4);
    event->type = (unsigned)cursor_le(&in, 1);
    event->server_id = (uint32_t)cursor_le(&in, 4);
    uint64_t size = cursor_le(&in, 4);
    event->end = (uint32_t)cursor_le(&in, 4);
    event->flags = (unsigned)cursor_le(&in, 2);
    if (!in.failed && event->type == 0)
        return FAIL(error, "an event has no type");
    event->too_large = size > EVENT_MAX_SIZE && bytes.size >= EVENT_KEPT_SIZE && bytes.size <= size;
    if (event->too_large) {
        event->body = cursor_rest(&in);
        return true;
    }
    if (in.failed || size != bytes.size)
        return FAIL(error, "an event of %zu bytes has a wrong length in its header", bytes.size);

    if (event->type == EVENT_FORMAT && cursor_left(&in) > CHECKSUM_SIZE)
        *checksums = bytes.data[bytes.size - CHECKSUM_SIZE - 1] == CHECKSUM_CRC32;
    event->body = cursor_take(&in, cursor_left(&in) - (*checksums ? CHECKSUM_SIZE : 0));
    if (*checksums && (in.failed || cursor_le(&in, 4) != libdeflate_crc32(0, bytes.data, bytes.size - CHECKSUM_SIZE)))
        return FAIL(error, "an event of type %u fails its checksum: the binlog or the network damaged it", event->type);
    return true;
}
