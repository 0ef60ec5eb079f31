/* Conditions. The parts are a `where`, and values for the columns a, b and c (see samples.h). Column n is NULL. */
#include "fuzz/samples.h"
#include "rules/condition.h"

enum { COLUMNS = 4 };

/* The text that goes to the server means what the user's does. */
static void check_sql(const struct condition *condition, const struct value *row)
{
    struct error error;
    struct condition *again = condition_new(condition->sql.data, condition->table, &error);
    REQUIRE(again && slice_equal(buf_slice(&again->sql), buf_slice(&condition->sql)));
    REQUIRE(condition_judge(again, row) == condition_judge(condition, row));
    condition_free(again);
}

/* Knowing less never turns a judgement round, and an unused column does not matter. */
static void check_unknowns(const struct condition *condition, struct value *row)
{
    enum judgement before = condition_judge(condition, row);
    for (unsigned i = 0; i < COLUMNS; i++) {
        row[i] = (struct value){.state = VALUE_UNKNOWN};
        enum judgement after = condition_judge(condition, row);
        REQUIRE(after == before || (after == MATCH_UNSURE && column_list_has(&condition->columns, i)));
        before = after;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    const char *text = parts_next_text(&parts);
    struct table *table = table_new("shop", "t");
    struct row row = {0};
    struct error error;
    row_reserve(&row, COLUMNS);
    for (size_t i = 0; i < COLUMNS; i++) {
        row.values[i].text = add_sample_column(table, (char[2]){"abcn"[i]}, parts_next(&parts), &row.scratch[i]);
        row.values[i].state = i < COLUMNS - 1 ? VALUE_KNOWN : VALUE_NULL;
    }
    struct condition *unbound = condition_new(text, NULL, &error), *condition = condition_new(text, table, &error);
    if (condition) {
        REQUIRE(unbound);
        check_sql(condition, row.values);
        check_unknowns(condition, row.values);
    }
    condition_free(unbound);
    condition_free(condition);
    row_free(&row);
    table_release(table);
    parts_free(&parts);
    return 0;
}
