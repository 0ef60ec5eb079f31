#include "base/fixture.h"
#include "base/json.h"

static void commas_stand_only_between_members_and_elements(void **state)
{
    struct buf out = {0};
    json_begin_object(&out, NULL);
    json_begin_array(&out, "none");
    json_end_array(&out);
    json_begin_array(&out, "some");
    json_text(&out, NULL, "[");
    json_text(&out, NULL, NULL);
    json_number(&out, NULL, UINT64_MAX);
    json_end_array(&out);
    json_flag(&out, "a\"b", true);
    json_seconds(&out, "lag", 1005);
    json_end_object(&out);
    assert_drained(&out, "{\"none\":[],\"some\":[\"[\",null,18446744073709551615],\"a\\\"b\":true,\"lag\":1.005}");
    (void)state;
}

static void any_bytes_give_a_string_that_a_terminal_does_not_obey(void **state)
{
    struct buf out = {0};
    json_bytes(&out, "a", BYTES("é\\\0\xC2\x9B\xF3\xA0\x80\x81"));
    json_bytes(&out, "b", BYTES("x\xFF"));
    assert_drained(&out, "\"a\":\"é\\\\\\u0000\\u009b\\udb40\\udc01\",\"b\":\"x\\ufffd\",\"b_base64\":\"eP8=\"");
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_stand_only_between_members_and_elements),
        cmocka_unit_test(any_bytes_give_a_string_that_a_terminal_does_not_obey),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
