#include "store/fixture.h"

static void a_full_store_holds_more_than_memcached_and_keeps_the_newest(void **state)
{
    enum { WRITTEN = 40000, MEMCACHED_CHUNK = 304 };
    put_range(*state, "row", WRITTEN, 220, 0);
    struct store_totals usage = store_totals(*state);
    assert_in_range(usage.items, STORE_MIN_MEMORY / MEMCACHED_CHUNK, STORE_MIN_MEMORY / 220);
    assert_int_equal(usage.items + usage.evictions, WRITTEN);
    for (unsigned i = WRITTEN - usage.items; i < WRITTEN; i++)
        assert_true(read_key(*state, KEY("row", i)));
}

static void rewrites_evict_nothing_while_the_live_data_fits(void **state)
{
    uint64_t random = 1;
    put_range(*state, "still", 10000, 220, 0);
    for (unsigned i = 0; i < 100000; i++)
        put_sized(*state, KEY("busy", random_below(&random, 1000)), random_below(&random, 1000), 0);
    assert_int_equal(store_totals(*state).evictions, 0);
    assert_int_equal(read_range(*state, "still", 10000), 10000);
}

static void a_prefill_sent_twice_spares_the_hot_keys(void **state)
{
    put_range(*state, "hot", 8000, 220, 0);
    read_range(*state, "hot", 8000);
    for (unsigned i = 0; i < 100000; i++) {
        put_sized(*state, KEY("row", i), 220, 0);
        put_sized(*state, KEY("row", i < 500 ? i : i - 500), 220, 0);
    }
    assert_int_equal(read_range(*state, "hot", 8000), 8000);
}

static void a_scan_that_reads_each_key_once_spares_the_hot_keys(void **state)
{
    put_range(*state, "hot", 2000, 220, 0);
    for (unsigned i = 0; i < 100000; i++) {
        if (i % 5000 == 0)
            assert_int_equal(read_range(*state, "hot", 2000), 2000);
        put_sized(*state, KEY("row", i), 220, 0);
        read_key(*state, KEY("row", i));
    }
}

static void a_key_stays_hot_when_its_size_changes(void **state)
{
    put_range(*state, "hot", 100, 10, 0);
    read_range(*state, "hot", 100);
    put_range(*state, "hot", 100, 500, 0);
    put_range(*state, "row", 50000, 220, 0);
    assert_int_equal(read_range(*state, "hot", 100), 100);
}

static void keys_that_were_hot_give_way_to_a_new_working_set(void **state)
{
    put_range(*state, "old", 15000, 220, 0);
    for (unsigned round = 0; round < ITEM_MAX_READS; round++)
        read_range(*state, "old", 15000);
    for (unsigned round = 0; round < 10; round++)
        for (unsigned i = 0; i < 4000; i++)
            if (!read_key(*state, KEY("new", i)))
                put_sized(*state, KEY("new", i), 220, 0);
    assert_int_equal(read_range(*state, "new", 4000), 4000);
}

static void expired_items_go_before_live_ones(void **state)
{
    put_range(*state, "lasting", 5000, 220, 0);
    for (unsigned i = 0; i < 50000; i++) {
        if (i % 2000 == 0)
            store_advance_clock(*state, 100);
        put_sized(*state, KEY("brief", i), 220, 100);
    }
    assert_int_equal(store_totals(*state).evictions, 0);
    assert_int_equal(read_range(*state, "lasting", 5000), 5000);
}

static void the_largest_value_fits_among_hot_items(void **state)
{
    put_range(*state, "hot", 20000, 220, 0);
    read_range(*state, "hot", 20000);
    for (unsigned i = 0; i < 10; i++) {
        assert_true(put_sized(*state, KEY("large", i), STORE_MAX_VALUE, 0));
        assert_true(read_key(*state, KEY("large", i)));
    }
}

static void little_live_data_stays_on_few_pages(void **state)
{
    (void)state;
    struct shard shard;
    shard_init(&shard, STORE_MIN_MEMORY, 0);
    uint64_t random = 1;
    char value[500] = {0};
    for (unsigned i = 0; i < 50000; i++) {
        struct slice key = KEY("key", i % 100);
        uint64_t hash = index_hash(0, key);
        struct slice sized = {value, random_below(&random, sizeof value)};
        struct item *item = shard_write(&shard, shard_find(&shard, key, hash, 0), key, hash, sized, 0);
        shard_set_expiry(&shard, item, ITEM_NEVER);
        assert_in_range(shard.head, 0, MB / 4);
    }
    shard_destroy(&shard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SMALL_STORE(a_full_store_holds_more_than_memcached_and_keeps_the_newest),
        WITH_SMALL_STORE(rewrites_evict_nothing_while_the_live_data_fits),
        WITH_SMALL_STORE(a_prefill_sent_twice_spares_the_hot_keys),
        WITH_SMALL_STORE(a_scan_that_reads_each_key_once_spares_the_hot_keys),
        WITH_SMALL_STORE(a_key_stays_hot_when_its_size_changes),
        WITH_SMALL_STORE(keys_that_were_hot_give_way_to_a_new_working_set),
        WITH_SMALL_STORE(expired_items_go_before_live_ones),
        WITH_SMALL_STORE(the_largest_value_fits_among_hot_items),
        cmocka_unit_test(little_live_data_stays_on_few_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
