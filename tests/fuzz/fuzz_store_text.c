/* The embedded store's classic and meta protocols, which one connection may mix. conversation.c explains the input. */
#include "fuzz/fuzz.h"

static void check_replies(struct slice output)
{
    REQUIRE(output.data[output.size - 1] == '\n');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    converse(&parts, false, check_replies);
    parts_free(&parts);
    return 0;
}
