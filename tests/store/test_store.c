#include <pthread.h>
#include <stdatomic.h>

#include "store/fixture.h"

static void replace_leaves_an_absent_key_absent(void **state)
{
    struct store *store = *state;
    assert_true(store_put(store, STORE_NO_OWNER, slice_of("a"), slice_of("1"), 0, 0, true));
    assert_false(store_delete(store, slice_of("a")));
    assert_true(store_put(store, STORE_NO_OWNER, slice_of("a"), (struct slice){0}, 0, 0, false));
    assert_true(store_put(store, STORE_NO_OWNER, slice_of("a"), slice_of("2"), 0, 0, true));
    assert_true(store_delete(store, slice_of("a")));
}

static void a_value_too_large_deletes_its_key(void **state)
{
    struct store *store = *state;
    assert_true(put_sized(store, slice_of("a"), STORE_MAX_VALUE, 0));
    assert_true(read_key(store, slice_of("a")));
    assert_false(put_sized(store, slice_of("a"), STORE_MAX_VALUE + 1, 0));
    assert_false(read_key(store, slice_of("a")));
}

static void keys_have_1_to_250_bytes(void **state)
{
    char key[STORE_MAX_KEY + 1] = {0};
    assert_false(put_sized(*state, (struct slice){key, 0}, 1, 0));
    assert_false(put_sized(*state, (struct slice){key, STORE_MAX_KEY + 1}, 1, 0));
    assert_true(put_sized(*state, (struct slice){key, STORE_MAX_KEY}, 1, 0));
    assert_int_equal(store_totals(*state).items, 1);
}

static void a_ttl_of_any_size_counts_from_now(void **state)
{
    enum { DAY = 24 * 3600 };
    struct store *store = *state;
    put_sized(store, slice_of("long"), 1, 40 * DAY);
    put_sized(store, slice_of("longest"), 1, UINT32_MAX);
    store_advance_clock(store, 39 * DAY);
    assert_true(read_key(store, slice_of("long")));
    store_advance_clock(store, DAY);
    assert_false(read_key(store, slice_of("long")));
    assert_true(read_key(store, slice_of("longest")));
}

static void a_delayed_flush_counts_when_it_happens(void **state)
{
    struct store *store = *state;
    store_flush(store, store_now(store) + 1000);
    put_sized(store, slice_of("before"), 1, 0);
    assert_int_equal(store_flushes(store), 0);
    store_advance_clock(store, 1000);
    assert_int_equal(store_flushes(store), 1);
    put_sized(store, slice_of("after"), 1, 0);
    assert_false(read_key(store, slice_of("before")));
    assert_true(read_key(store, slice_of("after")));
}

enum { STEADY_KEYS = 20000 };

struct listing {
    struct store *store;
    atomic_bool done;
    unsigned visits[STEADY_KEYS];
};

/* Rewrites the steady keys in changing sizes, which keeps them moving. */
static void *rewrite_until_done(void *context)
{
    struct listing *listing = context;
    uint64_t random = 1;
    while (!listing->done)
        put_sized(listing->store, KEY("steady", random_below(&random, STEADY_KEYS)), random_below(&random, 300), 0);
    return NULL;
}

static void count_visit(void *context, const struct item *item)
{
    struct listing *listing = context;
    char key[32];
    snprintf(key, sizeof key, "%.*s", SLICE_ARGS(item_key(item)));
    if (slice_starts(slice_of(key), slice_of("steady:")))
        listing->visits[strtoul(key + strlen("steady:"), NULL, 10)]++;
}

static void a_listing_misses_nothing_while_others_write(void **state)
{
    (void)state;
    struct listing listing = {.store = store_new(48 * (size_t)MB)};
    put_range(listing.store, "steady", STEADY_KEYS, 100, 0);
    put_range(listing.store, "doomed", 5000, 100, 0);
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, rewrite_until_done, &listing), 0);
    unsigned doomed = 0;
    for (unsigned round = 0; round < 5; round++) {
        struct store_cursor cursor = {0};
        while (store_scan(listing.store, &cursor, count_visit, &listing))
            for (unsigned i = 0; i < 20; i++)
                store_delete(listing.store, KEY("doomed", doomed++));
    }
    listing.done = true;
    pthread_join(writer, NULL);
    for (unsigned i = 0; i < STEADY_KEYS; i++)
        assert_int_equal(listing.visits[i], 5);
    store_free(listing.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SMALL_STORE(replace_leaves_an_absent_key_absent),
        WITH_SMALL_STORE(a_value_too_large_deletes_its_key),
        WITH_SMALL_STORE(keys_have_1_to_250_bytes),
        WITH_SMALL_STORE(a_ttl_of_any_size_counts_from_now),
        WITH_SMALL_STORE(a_delayed_flush_counts_when_it_happens),
        cmocka_unit_test(a_listing_misses_nothing_while_others_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
