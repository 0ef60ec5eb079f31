#include "base/fixture.h"

#include "rules/format.h"

static void a_value_keeps_its_type_and_stays_data(void **state)
{
    static const struct {
        const char *type;
        struct slice text, php, pickle;
    } cases[] = {
        {"int", LITERAL("-7"), LITERAL("i:-7;"), LITERAL("L-7\n")},
        {"bigint unsigned", LITERAL("9223372036854775807"), LITERAL("i:9223372036854775807;"),
         LITERAL("L9223372036854775807\n")},
        {"bigint unsigned", LITERAL("18446744073709551615"), LITERAL("s:20:\"18446744073709551615\";"),
         LITERAL("L18446744073709551615\n")},
        {"double", LITERAL("0.5"), LITERAL("d:0.5;"), LITERAL("F0.5\n")},
        {"decimal(3,2)", LITERAL("1.50"), LITERAL("s:4:\"1.50\";"), LITERAL("X\4\0\0\0001.50")},
        {"text", LITERAL("é\";O:"), LITERAL("s:6:\"é\";O:\";"), LITERAL("X\6\0\0\0é\";O:")},
        {"text", LITERAL("\xff"), LITERAL("s:1:\"\xff\";"), LITERAL("B\1\0\0\0\xff")},
        {"blob", LITERAL(".\0"), LITERAL("s:2:\".\0\";"), LITERAL("B\2\0\0\0.\0")},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct table *table = table_new("shop", "t");
        const struct column *column = table_add_column(table, "c", cases[i].type, NULL);
        struct value value = {cases[i].text, VALUE_KNOWN};
        struct buf php = {0}, pickle = {0};
        format_scalar(&php, ENCODING_PHP, column, &value);
        format_scalar(&pickle, ENCODING_PICKLE, column, &value);
        assert_bytes(buf_slice(&php), cases[i].php);
        assert_bytes(buf_slice(&pickle), cases[i].pickle);
        buf_free(&php);
        buf_free(&pickle);
        table_release(table);
    }
}

static void rows_make_a_list(void **state)
{
    static const struct {
        enum encoding encoding;
        size_t count;
        struct slice expected;
    } cases[] = {
        {ENCODING_TEXT, 0, LITERAL("[]")},
        {ENCODING_TEXT, 2, LITERAL("[{\"n\":1},{\"n\":null}]")},
        {ENCODING_PHP, 0, LITERAL("a:0:{}")},
        {ENCODING_PHP, 2, LITERAL("a:2:{i:0;a:1:{s:1:\"n\";i:1;}i:1;a:1:{s:1:\"n\";N;}}")},
        {ENCODING_PICKLE, 0, LITERAL("\x80\3](e.")},
        {ENCODING_PICKLE, 2, LITERAL("\x80\3](}(X\1\0\0\0nL1\nu}(X\1\0\0\0nNue.")},
    };
    const struct value rows[] = {{LITERAL("1"), VALUE_KNOWN}, {.state = VALUE_NULL}};
    struct table *table = table_new("shop", "t");
    table_add_column(table, "n", "int", NULL);
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct buf items = {0}, out = {0};
        for (size_t row = 0; row < cases[i].count; row++) {
            format_next(&items, cases[i].encoding, row);
            format_row(&items, cases[i].encoding, table, &(struct column_list){&(unsigned){0}, 1}, &rows[row]);
        }
        format_begin(&out, cases[i].encoding);
        format_list(&out, cases[i].encoding, buf_slice(&items), cases[i].count);
        format_end(&out, cases[i].encoding);
        assert_bytes(buf_slice(&out), cases[i].expected);
        buf_free(&items);
        buf_free(&out);
    }
    table_release(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_keeps_its_type_and_stays_data),
        cmocka_unit_test(rows_make_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
