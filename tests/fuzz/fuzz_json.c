/* MySQL's binary JSON. The input is one document. */
#include "binlog/json.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int bare_reals = 0; bare_reals < 2; bare_reals++) {
        struct buf text = {0};
        if (json_add_text(&text, (struct slice){(const char *)data, size}, bare_reals))
            REQUIRE(is_json(buf_slice(&text)));
        buf_free(&text);
    }
    return 0;
}
