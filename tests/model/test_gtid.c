#include "binlog/fixture.h"

#define BYTES_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

static struct gtid_set parse(const char *text, bool mariadb)
{
    struct gtid_set set = {0};
    assert_true(gtid_set_parse(&set, text, mariadb));
    return set;
}

/* Frees the set. */
static void assert_set(struct gtid_set set, const char *expected)
{
    struct buf text = {0};
    gtid_set_format(&set, &text);
    assert_drained(&text, expected);
    gtid_set_free(&set);
}

static void sets_are_sorted_and_merged_in_text_and_binary(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {UUID_B ":1,\n" UUID_A ":7-7:1-5", UUID_A ":1-5:7," UUID_B ":1"},
        {"AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA:1-3:5:7-9:4-6", UUID_A ":1-9"},
        {UUID_A ":1-9223372036854775806", UUID_A ":1-9223372036854775806"},
        {UUID_A ":1-2:z:1:batch_7:3:4", UUID_A ":1-2," UUID_A ":batch_7:3-4," UUID_A ":z:1"},
        {UUID_A ":a_tag_of_thirty_two_characters__:1", UUID_A ":a_tag_of_thirty_two_characters__:1"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct gtid_set set = parse(cases[i][0], false), decoded = {0};
        struct buf bytes = {0};
        gtid_set_encode(&set, &bytes);
        assert_true(gtid_set_decode(&decoded, buf_slice(&bytes)));
        assert_set(set, cases[i][1]);
        assert_set(decoded, cases[i][1]);
        assert_set(parse(cases[i][1], false), cases[i][1]);
        buf_free(&bytes);
    }
}

static void the_binary_form_has_exclusive_ends_and_marks_tags(void **state)
{
    static const char *const cases[][2] = {
        {UUID_A ":1-5:7", "0100000000000000" BYTES_A
                          "0200000000000000 0100000000000000 0600000000000000 0700000000000000 0800000000000000"},
        {UUID_A ":1:ab:2", "01 020000000000 01" BYTES_A "00 0100000000000000 0100000000000000 0200000000000000" BYTES_A
                           "04 'ab' 0100000000000000 0200000000000000 0300000000000000"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct gtid_set set = parse(cases[i][0], false);
        struct buf bytes = {0}, expected = {0};
        gtid_set_encode(&set, &bytes);
        assert_bytes(buf_slice(&bytes), add_bytes(&expected, cases[i][1]));
        while (bytes.size-- > 0)
            assert_false(gtid_set_decode(&set, buf_slice(&bytes)));
        gtid_set_free(&set);
        buf_free(&bytes);
        buf_free(&expected);
    }
}

static void malformed_text_is_refused(void **state)
{
    static const char *const mysql[] = {"aaaa:1",     UUID_A ":5-3", UUID_A ":1-",
                                        UUID_A ":1x", "0-1-2",       UUID_A ":a_tag_of_thirty_three_characters_:1"};
    static const char *const mariadb[] = {"0-1", "0-1-", "0-1-2-3", "0--1-2", UUID_A};
    (void)state;
    struct gtid_set set = {0};
    for (size_t i = 0; i < COUNT(mysql); i++)
        assert_false(gtid_set_parse(&set, mysql[i], false));
    for (size_t i = 0; i < COUNT(mariadb); i++)
        assert_false(gtid_set_parse(&set, mariadb[i], true));
    gtid_set_free(&set);
}

static void mariadb_sets_hold_one_gtid_for_each_domain(void **state)
{
    static const struct {
        const char *part;
        bool covered;
    } cases[] = {{"", true}, {"0-9-10", true}, {"0-1-9,2-1-5", true}, {"0-1-11", false}, {"0-1-1,1-1-1", false}};
    (void)state;
    assert_set(parse("256-1-1,1-4294967295-18446744073709551615", true), "1-4294967295-18446744073709551615,256-1-1");
    struct gtid_set set = parse("2-1-5,0-1-10", true);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct gtid_set part = parse(cases[i].part, true);
        assert_int_equal(gtid_set_covers(&set, &part), cases[i].covered);
        gtid_set_free(&part);
    }
    struct gtid_range lower = gtid_of_mariadb(0, 2, 3);
    gtid_set_add(&set, &lower);
    assert_set(set, "0-2-3,2-1-5");
}

/* The model is a bitmap, with a row of 16 bits for each of four origins: two UUIDs, each with and without a tag. */
static uint64_t add_random_range(struct gtid_set *set, uint64_t *random)
{
    unsigned row = random_below(random, 4), first = 1 + random_below(random, 10), count = 1 + random_below(random, 5);
    gtid_set_add(set, &(struct gtid_range){{{row / 2}, {row % 2 ? 't' : 0}}, first, first + count - 1, 0});
    return ((1ULL << count) - 1) << (row * 16 + first);
}

static void assert_model(const struct gtid_set *set, uint64_t model)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct gtid_range *range = &set->ranges[i];
        unsigned start = (range->origin.id[0] * 2 + (range->origin.tag[0] != 0)) * 16 + range->first;
        assert_int_equal(seen >> (start - 1), 0); /* sorted, and never touching */
        seen |= ((2ULL << (range->last - range->first)) - 1) << start;
    }
    assert_int_equal(seen, model);
}

static void set_operations_agree_with_a_bitmap(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (unsigned round = 0; round < 3000; round++) {
        struct gtid_set a = {0}, b = {0};
        uint64_t in_a = 0, in_b = 0;
        for (unsigned n = random_below(&random, 20); n > 0; n--)
            in_a |= add_random_range(&a, &random);
        for (unsigned n = random_below(&random, 6); n > 0; n--)
            in_b |= add_random_range(&b, &random);
        assert_model(&a, in_a);
        assert_int_equal(gtid_set_covers(&a, &b), (in_b & ~in_a) == 0);
        gtid_set_intersect(&a, &b);
        assert_model(&a, in_a & in_b);
        gtid_set_free(&a);
        gtid_set_free(&b);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_are_sorted_and_merged_in_text_and_binary),
        cmocka_unit_test(the_binary_form_has_exclusive_ends_and_marks_tags),
        cmocka_unit_test(malformed_text_is_refused),
        cmocka_unit_test(mariadb_sets_hold_one_gtid_for_each_domain),
        cmocka_unit_test(set_operations_agree_with_a_bitmap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
