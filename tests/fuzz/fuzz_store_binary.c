/* The embedded store's binary protocol. conversation.c explains the input. */
#include "fuzz/fuzz.h"
#include "store/binary.h"

static void check_replies(struct slice output)
{
    for (struct cursor in = cursor_over(output); cursor_left(&in) > 0;) {
        REQUIRE(cursor_be(&in, 2) >> 8 == BINARY_REPLY_MAGIC);
        uint64_t key_size = cursor_be(&in, 2), extras_size = cursor_be(&in, 4) >> 24, body_size = cursor_be(&in, 4);
        cursor_take(&in, 12 + body_size);
        REQUIRE(!in.failed && key_size + extras_size <= body_size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    converse(&parts, true, check_replies);
    parts_free(&parts);
    return 0;
}
