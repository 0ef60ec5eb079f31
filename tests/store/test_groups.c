#include "model/tuple.h"
#include "store/fixture.h"

enum { MANY = 3000, KEYS = 30000 };

static unsigned number_of(struct slice key)
{
    char digits[8] = "";
    memcpy(digits, key.data + key.size - 7, 7);
    return (unsigned)strtoul(digits, NULL, 10);
}

/* A page is in one of many small groups. */
static void find_small_group(const struct grouper *grouper, struct slice key, struct group_set *set)
{
    (void)grouper;
    if (slice_starts(key, slice_of("page:")))
        group_set_add(set, KEY("small", number_of(key) % MANY));
}

/* It is also in one of two large ones. */
static void find_both_groups(const struct grouper *grouper, struct slice key, struct group_set *set)
{
    find_small_group(grouper, key, set);
    if (slice_starts(key, slice_of("page:")))
        group_set_add(set, KEY("large", number_of(key) % 2));
}

static const struct grouper SMALL = {find_small_group}, BOTH = {find_both_groups};

static bool is_present(struct store *store, struct slice key)
{
    struct slot slot;
    slot_open(&slot, store, key);
    bool present = slot.item != NULL;
    slot_close(&slot);
    return present;
}

/* Each page that is present is listed once, in its own group. Returns how many there are. */
static unsigned check_groups(struct store *store, const char *kind, unsigned group_count)
{
    static uint8_t listed[KEYS];
    unsigned total = 0;
    memset(listed, 0, sizeof listed);
    for (unsigned group = 0; group < group_count; group++) {
        struct buf keys = {0};
        for (uint32_t shard = 0; store_list_group(store, KEY(kind, group), shard, &keys);)
            shard++;
        for (struct slice rest = buf_slice(&keys), key; tuple_next(&rest, &key);)
            listed[number_of(key)] += number_of(key) % group_count == group;
        buf_free(&keys);
    }
    for (unsigned i = 0; i < KEYS; i++) {
        assert_int_equal(listed[i], is_present(store, KEY("page", i)));
        total += listed[i];
    }
    return total;
}

static void churn(struct store *store, uint64_t *random)
{
    for (unsigned i = 0; i < 40000; i++) {
        struct slice key = KEY(random_below(random, 4) ? "page" : "other", random_below(random, KEYS));
        if (random_below(random, 8) == 0)
            store_delete(store, key);
        else if (random_below(random, 8) == 0)
            read_key(store, key);
        else
            put_sized(store, key, random_below(random, 400), random_below(random, 3));
    }
}

static void groups_follow_writes_deletes_eviction_and_expiry(void **state)
{
    uint64_t random = 1;
    store_set_grouper(*state, &BOTH);
    for (unsigned round = 0; round < 3; round++) {
        churn(*state, &random);
        store_advance_clock(*state, round == 1 ? 100 : 0);
        for (unsigned i = 0; round != 1 && i < KEYS; i++) /* so that nothing expires during the check */
            store_put(*state, STORE_NO_OWNER, KEY("page", i), slice_of("value"), 0, 0, true);
        assert_true(check_groups(*state, "small", MANY) > 1000);
        assert_true(check_groups(*state, "large", 2) > 1000);
    }
    assert_true(store_totals(*state).evictions > 0);
    store_flush(*state, 0);
    assert_int_equal(check_groups(*state, "large", 2), 0);
}

static void copy_header(struct item *header, struct store *store, struct slice key, const char *value)
{
    struct slot slot;
    slot_open(&slot, store, key);
    assert_true(slice_is(item_value(slot.item), value));
    *header = *slot.item;
    slot_close(&slot);
}

static void a_new_grouper_takes_in_the_keys_that_are_there_and_keeps_them_as_they_are(void **state)
{
    put_range(*state, "page", 5000, 100, 0);
    store_put(*state, 3, KEY("page", 7), slice_of("seven"), 42, 1000, false);
    struct item before, after;
    copy_header(&before, *state, KEY("page", 7), "seven");
    store_set_grouper(*state, &SMALL);
    assert_int_equal(check_groups(*state, "small", MANY), 5000);
    store_set_grouper(*state, &BOTH);
    assert_int_equal(check_groups(*state, "small", MANY), 5000);
    assert_int_equal(check_groups(*state, "large", 2), 5000);
    copy_header(&after, *state, KEY("page", 7), "seven");
    assert_true(after.cas == before.cas && after.expires == before.expires && after.flags == 42 && after.owner == 3);
}

static void a_full_store_can_be_regrouped(void **state)
{
    put_range(*state, "page", KEYS, 200, 0);
    store_set_grouper(*state, &BOTH);
    assert_int_equal(check_groups(*state, "large", 2), store_totals(*state).items);
    assert_true(store_totals(*state).items > 10000);
}

static void only_the_keys_in_a_group_pay_for_it(void **state)
{
    store_set_grouper(*state, &BOTH);
    put_sized(*state, KEY("rows", 1), 100, 0);
    uint64_t plain = store_totals(*state).bytes;
    assert_int_equal(plain, store_item_bytes(KEY("rows", 1).size, 100));
    put_sized(*state, KEY("page", 1), 100, 0);
    assert_int_equal(store_totals(*state).bytes, 2 * plain + 2 * sizeof(struct item_link));
    store_delete(*state, KEY("page", 1));
    assert_int_equal(store_totals(*state).bytes, plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SMALL_STORE(groups_follow_writes_deletes_eviction_and_expiry),
        WITH_SMALL_STORE(a_new_grouper_takes_in_the_keys_that_are_there_and_keeps_them_as_they_are),
        WITH_SMALL_STORE(a_full_store_can_be_regrouped),
        WITH_SMALL_STORE(only_the_keys_in_a_group_pay_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
