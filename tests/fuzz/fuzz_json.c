/* MySQL's binary JSON. The input is one document, and is also tried as the changes of a partial update. */
#include "binlog/json.h"
#include "binlog/json_diff.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    struct buf text = {0};
    for (int bare_reals = 0; bare_reals < 2; bare_reals++) {
        if (json_add_text(&text, input, bare_reals))
            REQUIRE(is_json(buf_slice(&text)));
        buf_free(&text);
    }
    buf_add_text(&text, "{\"\": {}, \"a\": [1, [], \"\\\"]\", {\"b\": null}], \"c\": [2], \"d\": {\"\\n\": 3}}");
    if (json_diff_apply(&text, input))
        REQUIRE(is_json(buf_slice(&text)));
    buf_free(&text);
    return 0;
}
