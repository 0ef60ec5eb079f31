#include <xxhash.h>

#include "base/fixture.h"
#include "core/ticket_table.h"

enum { KEYS = 500000, MAX_BYTES = 16 << 20 };

static uint64_t hash_of(uint64_t key)
{
    return XXH3_64bits(&key, sizeof key);
}

static void put_all(struct ticket_table *table, uint64_t first_ticket, size_t max_bytes)
{
    for (uint64_t key = 0; key < KEYS; key++)
        ticket_table_put(table, hash_of(key), first_ticket + key, max_bytes);
}

static size_t count_after(const struct ticket_table *table, uint64_t ticket)
{
    size_t count = 0;
    for (uint64_t key = 0; key < KEYS; key++)
        count += ticket_table_has_after(table, hash_of(key), ticket);
    return count;
}

static void a_key_keeps_its_later_ticket_until_it_is_removed(void **state)
{
    (void)state;
    struct ticket_table table = {0};
    uint64_t ticket = (1ULL << 32) + 1; /* its low bits have just wrapped */
    assert_false(ticket_table_has_after(&table, 0, 0));
    ticket_table_put(&table, 0, ticket, 0);
    ticket_table_put(&table, 0, ticket - 5, 0);
    assert_true(ticket_table_has_after(&table, 0, ticket - 3));
    assert_false(ticket_table_has_after(&table, 0, ticket));
    assert_false(ticket_table_has_after(&table, 1 << 20, 0));
    ticket_table_remove(&table, 0);
    assert_false(ticket_table_has_after(&table, 0, 0));
    ticket_table_free(&table);
}

static void it_grows_only_once_keys_recur(void **state)
{
    (void)state;
    struct ticket_table table = {0};
    put_all(&table, 1, MAX_BYTES);
    assert_in_range(ticket_table_bytes(&table), 1, TICKET_TABLE_BASE);
    for (uint64_t key = KEYS; key-- > 0;)
        ticket_table_put(&table, hash_of(key), 2 * KEYS - key, MAX_BYTES);
    assert_in_range(ticket_table_bytes(&table), TICKET_TABLE_BASE, MAX_BYTES);
    assert_in_range(count_after(&table, KEYS), KEYS - KEYS / 100, KEYS);
    assert_int_equal(count_after(&table, 2 * KEYS), 0);
    ticket_table_free(&table);
}

/* As when two UPDATEs scan a table: by the time that a key recurs, a plain cache of the newest would have lost it. */
static void keys_that_recur_in_the_same_order_are_noticed(void **state)
{
    (void)state;
    struct ticket_table table = {0};
    put_all(&table, 1, MAX_BYTES);
    put_all(&table, KEYS + 1, MAX_BYTES);
    assert_in_range(count_after(&table, KEYS), KEYS - KEYS / 100, KEYS);
    ticket_table_free(&table);
}

static void it_stays_within_its_limit(void **state)
{
    (void)state;
    struct ticket_table table = {0};
    put_all(&table, 1, 4 << 20);
    put_all(&table, KEYS + 1, 4 << 20);
    assert_in_range(ticket_table_bytes(&table), TICKET_TABLE_BASE, 4 << 20);
    ticket_table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_keeps_its_later_ticket_until_it_is_removed),
        cmocka_unit_test(it_grows_only_once_keys_recur),
        cmocka_unit_test(keys_that_recur_in_the_same_order_are_noticed),
        cmocka_unit_test(it_stays_within_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
