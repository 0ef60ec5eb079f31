#include "base/fixture.h"
#include "sql/lexer.h"

#include "rules/query.h"

static void parameters_are_found_only_outside_quotes_and_comments(void **state)
{
    struct query query;
    (void)state;
    assert_true(query_parse(&query, "SELECT ':a;?', `:b`, /* :c */ :id, 'x\\':d' WHERE n=:n_2; -- :e", NULL));
    assert_string_equal(query.sql, "SELECT ':a;?', `:b`, /* :c */ ?, 'x\\':d' WHERE n=?\n");
    assert_int_equal(query.parameter_count, 2);
    assert_string_equal(query.parameters[0].name, "id");
    assert_string_equal(query.parameters[1].name, "n_2");
    assert_string_equal(query.sql + query.parameters[1].at, "?\n");
    query_free(&query);
}

static void only_one_select_is_taken(void **state)
{
    static const char *const cases[][2] = {
        {"", "must be a SELECT"},
        {"/* SELECT */ DELETE FROM t", "must be a SELECT"},
        {"SELECT 1; SELECT 2", "one statement"},
        {"SELECT 1 /*!; DROP TABLE t */", "one statement"},
        {"SELECT ?", "as :name"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct query query;
        struct error error;
        assert_false(query_parse(&query, cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
        query_free(&query);
    }
}

static void a_column_is_unused_only_if_nothing_could_stand_for_it(void **state)
{
    static const char *const uses[] = {
        "SELECT p.VIEWS FROM p",       "SELECT `views` FROM p",           "SELECT p.* FROM p",
        "SELECT COUNT(*), p.* FROM p", "SELECT id FROM p NATURAL JOIN q", "(TABLE p)"};
    (void)state;
    for (size_t i = 0; i < COUNT(uses); i++)
        assert_true(query_may_use(uses[i], "views"));
    assert_false(query_may_use("SELECT COUNT(*), 'views', reviews FROM p -- views", "views"));
    assert_true(query_may_use("SELECT ÉTAT FROM p", "état"));
}

static void a_function_that_changes_by_itself_is_found(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT 1 WHERE t > now ()", "now"},
        {"SELECT CURRENT_DATE", "CURRENT_DATE"},
        {"SELECT UNIX_TIMESTAMP()", "UNIX_TIMESTAMP"},
        {"SELECT UUID_SHORT()", "UUID_SHORT"},
        {"SELECT COUNT(*) FROM t FOR SYSTEM_TIME ALL", "SYSTEM_TIME"},
        {"SELECT UNIX_TIMESTAMP(t), uuid, 'NOW()', `now`", ""},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_bytes(lexer_find_clock(cases[i][0]), slice_of(cases[i][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_are_found_only_outside_quotes_and_comments),
        cmocka_unit_test(only_one_select_is_taken),
        cmocka_unit_test(a_column_is_unused_only_if_nothing_could_stand_for_it),
        cmocka_unit_test(a_function_that_changes_by_itself_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
