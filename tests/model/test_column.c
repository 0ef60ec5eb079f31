#include "base/fixture.h"
#include "model/row.h"

static void a_type_gives_its_kind_and_sizes(void **state)
{
    static const struct {
        const char *type;
        enum column_kind kind;
        unsigned width, bytes;
        bool is_unsigned, zerofill;
    } cases[] = {
        {"tinyint(1)", COLUMN_INTEGER, 1, 1, false, false},
        {"smallint", COLUMN_INTEGER, 0, 2, false, false},
        {"mediumint unsigned", COLUMN_INTEGER, 0, 3, true, false},
        {"int(10) unsigned zerofill", COLUMN_INTEGER, 10, 4, true, true},
        {"bigint(20)", COLUMN_INTEGER, 20, 8, false, false},
        {"bit(64)", COLUMN_BIT, 64, 0, false, false},
        {"decimal(40,20)", COLUMN_DECIMAL, 40, 0, false, false},
        {"date", COLUMN_DATE, 0, 0, false, false},
        {"time", COLUMN_TIME, 0, 0, false, false},
        {"timestamp(6)", COLUMN_TIMESTAMP, 6, 0, false, false},
        {"datetime(3) /* mariadb-5.3 */", COLUMN_DATETIME, 3, 0, false, false},
        {"varchar(1000) /*M!100301 COMPRESSED*/", COLUMN_TEXT, 1000, 0, false, false},
        {"binary(6)", COLUMN_BINARY, 6, 6, false, false},
        {"varbinary(6)", COLUMN_BINARY, 6, 0, false, false},
        {"point", COLUMN_BINARY, 0, 0, false, false},
        {"vector(2)", COLUMN_BINARY, 2, 0, false, false},
        {"enum('unsigned','zerofill')", COLUMN_ENUM, 0, 0, false, false},
        {"json", COLUMN_JSON, 0, 0, false, false},
        {"uuid", COLUMN_UUID, 0, 16, false, false},
        {"inet4", COLUMN_INET4, 0, 4, false, false},
        {"inet6", COLUMN_INET6, 0, 16, false, false},
        {"interval", COLUMN_OTHER, 0, 0, false, false},
        {"", COLUMN_OTHER, 0, 0, false, false},
    };
    (void)state;
    struct table *table = table_new("d", "t");
    for (size_t i = 0; i < COUNT(cases); i++) {
        const struct column *column = table_add_column(table, "c", cases[i].type, NULL);
        if (column->kind != cases[i].kind || column->width != cases[i].width || column->bytes != cases[i].bytes ||
            column->is_unsigned != cases[i].is_unsigned || column->zerofill != cases[i].zerofill)
            fail_msg("misread %s", cases[i].type);
    }
    table_release(table);
}

static void labels_are_unquoted_unless_they_may_be_mangled(void **state)
{
    static const char *const cases[][3] = {
        {"utf8mb4", "enum('','p,q','it''s','z)')", "[][p,q][it's][z)]"},
        {"utf8mb4", "set('a\\\\b','c\\nd','''')", "[a\\b][c\nd][']"},
        {"utf8mb4", "enum('a\\0b','c')", "-[c]"},
        {"utf8mb4", "enum('why?','so')", "-[so]"},
        {"utf8mb3", "enum('why?','so')", "[why?][so]"},
        {"utf8mb4", "enum(x'ff','b')", "-[b]"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct charset *charset = charset_new(cases[i][0]);
        struct table *table = table_new("d", "t");
        const struct column *column = table_add_column(table, "c", cases[i][1], charset);
        struct buf labels = {0};
        for (size_t j = 0; j < column->label_count; j++) {
            if (column->labels[j])
                buf_printf(&labels, "[%s]", column->labels[j]);
            else
                buf_add_char(&labels, '-');
        }
        assert_drained(&labels, cases[i][2]);
        table_release(table);
        charset_free(charset);
    }
}

static void a_value_takes_the_json_form_of_its_type(void **state)
{
    static const char *const cases[][3] = {
        {"bigint unsigned", "18446744073709551615", "18446744073709551615"},
        {"bit(3)", "5", "5"},
        {"year", "0", "0"},
        {"float", "1e15", "1e15"},
        {"double", "-0.5", "-0.5"},
        {"decimal(4,2)", "-3.07", "\"-3.07\""},
        {"date", "2024-00-15", "\"2024-00-15\""},
        {"text", "null", "\"null\""},
        {"text", "a\"\né", "\"a\\\"\\né\""},
        {"enum('1')", "1", "\"1\""},
        {"inet4", "192.0.2.0", "\"192.0.2.0\""},
        {"blob", "\xCA\xFE", "\"yv4=\""},
        {"blob", "", "\"\""},
        {"json", "{\"a\": [1]}", "{\"a\": [1]}"},
        {"interval", "1", "\"1\""},
    };
    (void)state;
    struct table *table = table_new("d", "t");
    struct buf out = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const struct column *column = table_add_column(table, "c", cases[i][0], NULL);
        value_add_json(&out, column, &(struct value){.text = slice_of(cases[i][1]), .state = VALUE_KNOWN});
        assert_drained(&out, cases[i][2]);
        value_add_json(&out, column, &(struct value){.state = VALUE_NULL});
        assert_drained(&out, "null");
    }
    table_release(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_type_gives_its_kind_and_sizes),
        cmocka_unit_test(labels_are_unquoted_unless_they_may_be_mangled),
        cmocka_unit_test(a_value_takes_the_json_form_of_its_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
