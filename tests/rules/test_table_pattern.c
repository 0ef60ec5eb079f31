#include "base/fixture.h"

#include "rules/table_pattern.h"

static void a_capture_stays_text_wherever_it_is_written(void **state)
{
    struct watch_config watch = {.table = {"shop_{t}", "orders"}};
    struct rule_config config = {.watches = &watch,
                                 .watch_count = 1,
                                 .key = "/{t}/{id}",
                                 .template = "/{t}/{id}",
                                 .query = "SELECT 1 FROM `shop_{t}`.orders",
                                 .owns = "id = {t}"};
    struct table_pattern table_pattern;
    (void)state;
    assert_true(table_pattern_init(&table_pattern, &config, NULL));
    struct member_config *member = table_pattern_member(&table_pattern, slice_of("shop_`'{?"), slice_of("orders"));
    assert_string_equal(member->config.watches->table.database, "shop_`'{?");
    assert_string_equal(member->config.template, "/`'{{?/{id}");
    assert_string_equal(member->config.query, "SELECT 1 FROM `shop_``'{?`.orders");
    assert_string_equal(member->config.owns, "id = '`''{?'");
    member_config_free(member);

    config.for_http = true;
    member = table_pattern_member(&table_pattern, slice_of("shop_é?"), slice_of("orders"));
    assert_string_equal(member->config.template, "/%C3%A9%3F/{id}");
    member_config_free(member);
    table_pattern_free(&table_pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_capture_stays_text_wherever_it_is_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
