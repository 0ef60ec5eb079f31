#include "base/fixture.h"
#include "core/ledger.h"

enum { TARGETS = 3, KEYS = 1500, SLOTS = TARGETS * KEYS, LARGEST_VALUE = 200000 };

/* The model: for each target and key, the step of its latest put (0 for none), from which the entry follows. */
struct model {
    unsigned steps[SLOTS];
    size_t count;
};

static struct ledger_entry entry_for(unsigned slot, unsigned step, char key[16])
{
    static char values[LARGEST_VALUE + 256];
    for (size_t i = values[1] ? sizeof values : 0; i < sizeof values; i++)
        values[i] = (char)i;
    struct slice name = {key, (size_t)snprintf(key, 16, "k%u", slot / TARGETS)};
    struct slice value = {values + step % 256, step % 499 ? step % 300 : step * 7 % LARGEST_VALUE};
    return (struct ledger_entry){
        step, -(int64_t)step, slot % TARGETS, {step % 11}, {step % 3, {step % 5}, step % 7, name, value, step % 2}};
}

static void assert_entry(const struct ledger_entry *actual, unsigned slot, unsigned step)
{
    char key[16];
    struct ledger_entry expected = entry_for(slot, step, key);
    assert_int_equal(actual->sequence, expected.sequence);
    assert_int_equal(actual->sent_ms, expected.sent_ms);
    assert_int_equal(actual->target, expected.target);
    assert_int_equal(actual->effect.op, expected.effect.op);
    assert_int_equal(actual->route.index, expected.route.index);
    assert_int_equal(actual->effect.rule.index, expected.effect.rule.index);
    assert_int_equal(actual->effect.ttl, expected.effect.ttl);
    assert_bytes(actual->effect.key, expected.effect.key);
    assert_true(slice_equal(actual->effect.value, expected.effect.value));
}

static void model_set(struct model *model, unsigned slot, unsigned step)
{
    model->count += (step > 0) - (model->steps[slot] > 0);
    model->steps[slot] = step;
}

static void take_oldest(struct ledger *ledger, struct model *model)
{
    struct ledger_entry entry;
    assert_int_equal(ledger_oldest(ledger, &entry), model->count > 0);
    if (model->count == 0)
        return;
    unsigned oldest = 0;
    for (unsigned slot = 0; slot < SLOTS; slot++)
        if (model->steps[slot] && (!model->steps[oldest] || model->steps[slot] < model->steps[oldest]))
            oldest = slot;
    assert_entry(&entry, oldest, model->steps[oldest]);
    ledger_remove_oldest(ledger);
    model_set(model, oldest, 0);
}

static void take_step(struct ledger *ledger, struct model *model, unsigned step, uint64_t *random)
{
    char key[16];
    unsigned slot = random_below(random, SLOTS), choice = random_below(random, 10);
    struct ledger_entry entry = entry_for(slot, step, key), found;
    assert_int_equal(ledger_find(ledger, entry.target, entry.effect.key, &found), model->steps[slot] > 0);
    if (model->steps[slot])
        assert_entry(&found, slot, model->steps[slot]);
    if (choice == 0) {
        take_oldest(ledger, model);
    } else if (choice == 1) {
        ledger_remove(ledger, entry.target, entry.effect.key);
        model_set(model, slot, 0);
    } else {
        size_t promised = ledger->bytes + ledger_cost(ledger, &entry.effect);
        ledger_put(ledger, &entry);
        assert_in_range(ledger->bytes, entry.effect.value.size, promised);
        model_set(model, slot, step);
    }
    assert_int_equal(ledger->count, model->count);
}

static void the_ledger_agrees_with_a_plain_array(void **state)
{
    (void)state;
    struct ledger ledger = {0};
    struct model model = {0};
    uint64_t random = 1;
    for (unsigned step = 1; step <= 25000; step++) {
        take_step(&ledger, &model, step, &random);
        if (step % 10000 > 0)
            continue;
        while (model.count > 0)
            take_oldest(&ledger, &model);
        assert_false(ledger_oldest(&ledger, &(struct ledger_entry){0}));
        assert_int_equal(ledger.bytes, ledger.bucket_count * sizeof(void *));
    }
    ledger_free(&ledger);
}

static void one_hot_key_does_not_fill_the_ledger(void **state)
{
    (void)state;
    struct ledger ledger = {0};
    char key[16];
    for (unsigned step = 1; step <= 20000; step++) {
        struct ledger_entry entry = entry_for(0, step, key);
        ledger_put(&ledger, &entry);
        assert_in_range(ledger.bytes, 1, 1 << 19);
    }
    assert_int_equal(ledger.count, 1);
    ledger_free(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_agrees_with_a_plain_array),
        cmocka_unit_test(one_hot_key_does_not_fill_the_ledger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
