#include "base/encode.h"
#include "base/fixture.h"

static void encodings_follow_their_standards(void **state)
{
    static const struct {
        void (*encode)(struct buf *, struct slice);
        struct slice plain;
        const char *encoded;
    } cases[] = {
        {encode_base64, LITERAL(""), ""},
        {encode_base64, LITERAL("f"), "Zg=="},
        {encode_base64, LITERAL("fo"), "Zm8="},
        {encode_base64, LITERAL("foobar"), "Zm9vYmFy"},
        {encode_base64, LITERAL("\xFB\xFF\x00"), "+/8A"},
        {encode_hex, LITERAL("\x00\x9A\xFF"), "009aff"},
        {encode_url, LITERAL("aZ09-._~"), "aZ09-._~"},
        {encode_url, LITERAL("a b:/+%\0é"), "a%20b%3A%2F%2B%25%00%C3%A9"},
        {encode_json, LITERAL(""), "\"\""},
        {encode_json, LITERAL("\"\\\b\f\n\r\t"), "\"\\\"\\\\\\b\\f\\n\\r\\t\""},
        {encode_json, LITERAL("\0\x1F /\x7Fé😀"), "\"\\u0000\\u001f /\x7Fé😀\""},
    };
    (void)state;
    struct buf out = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        cases[i].encode(&out, cases[i].plain);
        assert_drained(&out, cases[i].encoded);
    }
    encode_uuid(&out, "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xAA\xBB\xCC\xDD\xEE\xFF");
    assert_drained(&out, "00112233-4455-6677-8899-aabbccddeeff");
}

/* The encoder scans sixteen bytes at a time. */
static void json_escapes_a_byte_wherever_it_lies(void **state)
{
    (void)state;
    for (unsigned byte = 0; byte < 256; byte++) {
        struct buf alone = {0}, out = {0}, expected = {0};
        encode_json(&alone, (struct slice){&(char){(char)byte}, 1});
        assert_int_equal(alone.size > 3, byte < ' ' || byte == '"' || byte == '\\');
        for (int at = 0; at < 19; at++) {
            char text[] = "nineteen characters";
            buf_printf(&expected, "\"%.*s%.*s%s\"", at, text, (int)alone.size - 2, alone.data + 1, text + at + 1);
            text[at] = (char)byte;
            encode_json(&out, (struct slice){text, 19});
            assert_drained(&out, buf_text(&expected));
            buf_free(&expected);
        }
        buf_free(&alone);
    }
}

/* Long enough for several of the pieces in which the encoder works, with escapes at every distance. */
static void json_of_a_long_text_is_that_of_its_bytes(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (unsigned rarity = 1; rarity <= 64; rarity *= 4) {
        struct buf text = {0}, expected = {0}, out = {0};
        buf_add_char(&expected, '"');
        while (text.size < 10000) {
            char byte = (char)(random_bits(&random) % rarity ? 'a' : random_bits(&random) % 36);
            buf_add_char(&text, byte);
            encode_json(&out, (struct slice){&byte, 1});
            buf_add(&expected, out.data + 1, out.size - 2);
            buf_free(&out);
        }
        buf_add_char(&expected, '"');
        encode_json(&out, buf_slice(&text));
        assert_drained(&out, buf_text(&expected));
        buf_free(&text);
        buf_free(&expected);
    }
}

static void decoding_restores_every_byte(void **state)
{
    (void)state;
    char all[256];
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = (char)i;
    struct slice plain = {all, sizeof all};
    struct buf hex = {0}, url = {0}, out = {0};
    encode_hex(&hex, plain);
    encode_url(&url, plain);
    assert_true(decode_hex(&out, buf_slice(&hex)));
    assert_bytes(buf_slice(&out), plain);
    out.size = 0;
    assert_true(decode_url(&out, buf_slice(&url)));
    assert_bytes(buf_slice(&out), plain);
    buf_free(&hex);
    buf_free(&url);
    buf_free(&out);
}

static void malformed_text_is_refused(void **state)
{
    static const char *const hex[] = {"a", "abc", "0g", "g0", " 1", "\xFF\xFF"};
    static const char *const url[] = {"%", "%4", "a%4", "%zz", "%%41"};
    (void)state;
    struct buf out = {0};
    for (size_t i = 0; i < COUNT(hex); i++)
        assert_false(decode_hex(&out, slice_of(hex[i])));
    for (size_t i = 0; i < COUNT(url); i++)
        assert_false(decode_url(&out, slice_of(url[i])));
    assert_false(decode_url(&out, (struct slice){"%41", 2}));
    buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encodings_follow_their_standards),
        cmocka_unit_test(json_escapes_a_byte_wherever_it_lies),
        cmocka_unit_test(json_of_a_long_text_is_that_of_its_bytes),
        cmocka_unit_test(decoding_restores_every_byte),
        cmocka_unit_test(malformed_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
