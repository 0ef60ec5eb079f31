/* Random operations on a store and on an array. The store may lack a key only by counting an eviction. */
#include "store/fixture.h"

/* The clock moves in whole ticks and TTLs end between ticks, so the real time that a test takes changes nothing. */
enum { KEYS = 3000, STEPS = 150000, TICK = 10000, NOISE_SIZE = STORE_MAX_VALUE + 4096 };

struct entry {
    bool present;
    struct slice value;
    unsigned last_tick;
};

struct model {
    struct store *store;
    uint64_t random;
    bool large_values;
    char *noise; /* every value is a piece of this */
    unsigned tick;
    uint64_t lost;
    struct entry entries[KEYS];
};

static void check_key(struct model *model, unsigned number)
{
    struct entry *entry = &model->entries[number];
    entry->present = entry->present && model->tick <= entry->last_tick;
    struct slot slot;
    slot_open(&slot, model->store, KEY("key", number));
    bool found = slot.item != NULL;
    bool equal = found && slice_equal(item_value(slot.item), entry->value);
    slot_close(&slot);
    if (found) {
        assert_true(entry->present && equal);
    } else if (entry->present) {
        entry->present = false;
        assert_true(++model->lost <= store_totals(model->store).evictions);
    }
}

static struct slice random_value(struct model *model)
{
    uint32_t limit = 1000;
    if (model->large_values)
        limit = random_below(&model->random, 500) ? 8000 : STORE_MAX_VALUE + 1;
    uint32_t size = random_below(&model->random, limit);
    return (struct slice){model->noise + random_below(&model->random, NOISE_SIZE - size), size};
}

static void put(struct model *model, unsigned number, struct slice value, bool only_if_present)
{
    struct entry *entry = &model->entries[number];
    unsigned ticks = random_below(&model->random, 4);
    assert_true(store_put(model->store, STORE_NO_OWNER, KEY("key", number), value, 0,
                          ticks ? ticks * TICK - TICK / 2 : 0, only_if_present));
    if (entry->present || !only_if_present)
        *entry = (struct entry){true, value, ticks ? model->tick + ticks - 1 : UINT32_MAX};
}

static void change_key(struct model *model, unsigned number)
{
    struct entry *entry = &model->entries[number];
    unsigned choice = random_below(&model->random, 10);
    if (choice < 5) {
        put(model, number, random_value(model), choice == 0);
    } else if (choice < 7) {
        put(model, number, (struct slice){model->noise + choice, entry->value.size}, false);
    } else if (choice < 9) {
        assert_int_equal(read_key(model->store, KEY("key", number)), entry->present);
    } else {
        assert_int_equal(store_delete(model->store, KEY("key", number)), entry->present);
        entry->present = false;
    }
}

static void count_item(void *count, const struct item *item)
{
    (void)item;
    ++*(uint64_t *)count;
}

static void check_totals(struct model *model)
{
    uint64_t items = 0, bytes = 0, listed = 0;
    struct store_cursor cursor = {0};
    while (store_scan(model->store, &cursor, count_item, &listed))
        continue;
    for (unsigned i = 0; i < KEYS; i++) {
        check_key(model, i);
        if (model->entries[i].present) {
            items++;
            bytes += item_size_for(KEY("key", i).size, model->entries[i].value.size, 0);
        }
    }
    struct store_totals usage = store_totals(model->store);
    assert_int_equal(listed, items);
    assert_int_equal(usage.items, items);
    assert_int_equal(usage.bytes, bytes);
    assert_in_range(bytes, 0, usage.memory);
}

static void step(struct model *model, unsigned count)
{
    unsigned number = random_below(&model->random, KEYS);
    check_key(model, number);
    change_key(model, number);
    if (count % 5000 == 0) {
        store_advance_clock(model->store, TICK);
        model->tick++;
    }
    if (count % 12000 == 0)
        check_totals(model);
    if (count == STEPS / 2) {
        store_flush(model->store, 0);
        memset(model->entries, 0, sizeof model->entries);
    }
}

/* Returns the number of evictions. */
static uint64_t run_model(uint64_t seed, size_t memory, bool large_values)
{
    struct model model = {
        .store = store_new(memory), .random = seed, .large_values = large_values, .noise = xcalloc(NOISE_SIZE, 1)};
    for (size_t i = 0; i < NOISE_SIZE; i++)
        model.noise[i] = (char)random_below(&model.random, 256);
    for (unsigned count = 1; count <= STEPS; count++)
        step(&model, count);
    check_totals(&model);
    uint64_t evictions = store_totals(model.store).evictions;
    store_free(model.store);
    free(model.noise);
    return evictions;
}

static void a_store_with_room_equals_the_model(void **state)
{
    (void)state;
    assert_int_equal(run_model(1, STORE_MIN_MEMORY, false), 0);
    assert_int_equal(run_model(2, 100 * (size_t)MB + 12345, true), 0);
}

static void a_crowded_store_loses_keys_but_never_lies(void **state)
{
    (void)state;
    assert_true(run_model(3, STORE_MIN_MEMORY, true) > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_with_room_equals_the_model),
        cmocka_unit_test(a_crowded_store_loses_keys_but_never_lies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
