#include "base/fixture.h"
#include "source/sql.h"

static void names_and_literals_stay_text(void **state)
{
    (void)state;
    struct buf out = {0};
    sql_format(&out, "SELECT %s FROM %I WHERE a = %L AND b LIKE 'x%%'", "COUNT(*)", "t`%L", "\\' OR '%s");
    assert_drained(&out, "SELECT COUNT(*) FROM `t``%L` WHERE a = '\\\\'' OR ''%s' AND b LIKE 'x%'");
    buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_and_literals_stay_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
