#include "base/fixture.h"
#include "engine/batch.h"

enum { RULES = 2, MAX_KEYS = 3000 };

/* A cache that both rules write. A key holds the number of the effect that stored it, or 0. */
struct cache_model {
    uint32_t values[MAX_KEYS];
    uint32_t last_number;
    size_t write_count;
};

/* An effect's number is its TTL, and its key is the bytes of an index. */
static void apply(struct cache_model *cache, struct slice effects)
{
    for (struct effect effect; effect_next(&effects, &effect); cache->write_count++) {
        uint32_t key;
        memcpy(&key, effect.key.data, sizeof key);
        assert_true(effect.ttl > cache->last_number);
        assert_int_equal(effect.value.size, effect.ttl % 400);
        cache->last_number = effect.ttl;
        if (effect.op != EFFECT_REPLACE || cache->values[key])
            cache->values[key] = effect.op == EFFECT_DELETE ? 0 : effect.ttl;
    }
}

static void add_effect(struct buf *effects, enum effect_op op, uint32_t rule, uint32_t key, uint32_t number)
{
    static const char value[400];
    effect_append(
        effects,
        &(struct effect){op, {rule}, number, {(const char *)&key, sizeof key}, {value, number % 400}, ENCODING_TEXT});
}

static void take(struct batch *batch, struct cache_model *cache)
{
    apply(cache, batch_take(batch));
    batch_clear(batch);
}

static void the_cache_ends_as_if_it_had_every_effect(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        uint64_t random = seed;
        struct cache_model plain = {0}, batched = {0};
        struct batch batch = {.seed = seed};
        struct buf chunk = {0};
        uint32_t keys = 1 + random_below(&random, seed % 2 ? 20 : MAX_KEYS), number = 0;
        for (int chunks = 0; chunks < 40; chunks++) {
            chunk.size = 0;
            for (uint32_t count = random_below(&random, 1000); count > 0; count--) {
                enum effect_op op = random_below(&random, EFFECT_REPLACE + 1);
                uint32_t rule = random_below(&random, RULES);
                add_effect(&chunk, op, rule, random_below(&random, keys), ++number);
            }
            apply(&plain, buf_slice(&chunk));
            if (batch_add(&batch, buf_slice(&chunk)) || chunks == 39 || random_below(&random, 16) == 0) {
                take(&batch, &batched);
                assert_memory_equal(batched.values, plain.values, sizeof plain.values);
            }
        }
        assert_true(batched.write_count < plain.write_count);
        buf_free(&chunk);
        batch_free(&batch);
    }
}

static void hot_keys_never_fill_it_and_others_do(void **state)
{
    (void)state;
    struct cache_model cache = {0};
    struct batch batch = {0};
    struct buf effect = {0};
    uint32_t number = 0;
    while (number < 100000) {
        effect.size = 0;
        number++;
        add_effect(&effect, EFFECT_SET, 0, number % 1000, number);
        assert_false(batch_add(&batch, buf_slice(&effect)));
    }
    take(&batch, &cache);
    assert_int_equal(cache.write_count, 1000);
    assert_true(batch.has_hot_keys);
    do {
        effect.size = 0;
        number++;
        add_effect(&effect, EFFECT_SET, number, 0, number);
        assert_true(number < 200000);
    } while (!batch_add(&batch, buf_slice(&effect)));
    take(&batch, &cache);
    assert_int_equal(cache.write_count, 1000 + number - 100000);
    assert_false(batch.has_hot_keys);
    buf_free(&effect);
    batch_free(&batch);
}

static void it_grows_for_more_hot_keys_than_it_held(void **state)
{
    (void)state;
    enum { HOT_KEYS = 10000, EFFECTS = 30 * HOT_KEYS };
    struct batch batch = {0};
    struct buf chunk = {0};
    struct effect effect;
    size_t written = 0;
    for (uint32_t number = 1; number <= EFFECTS; number++) {
        chunk.size = 0;
        add_effect(&chunk, EFFECT_SET, 0, number % HOT_KEYS, number);
        if (!batch_add(&batch, buf_slice(&chunk)) && number < EFFECTS)
            continue;
        for (struct slice rest = batch_take(&batch); effect_next(&rest, &effect);)
            written++;
        batch_clear(&batch);
    }
    assert_in_range(written, HOT_KEYS, EFFECTS / 10);
    buf_free(&chunk);
    batch_free(&batch);
}

/* The time for a batch runs out before it is full, and before any of its keys has come twice. */
static void it_notices_hot_keys_that_no_batch_has_twice(void **state)
{
    (void)state;
    enum { HOT_KEYS = 60000, BATCH_KEYS = 2000 };
    struct batch batch = {0};
    struct buf effect = {0};
    for (uint32_t number = 0; number < 2 * HOT_KEYS;) {
        for (uint32_t end = number + BATCH_KEYS; number < end; number++) {
            effect.size = 0;
            add_effect(&effect, EFFECT_DELETE, 0, number % HOT_KEYS, 0);
            assert_false(batch_add(&batch, buf_slice(&effect)));
        }
        batch_take(&batch);
        batch_clear(&batch);
        assert_int_equal(batch.has_hot_keys, number > HOT_KEYS);
    }
    buf_free(&effect);
    batch_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_ends_as_if_it_had_every_effect),
        cmocka_unit_test(hot_keys_never_fill_it_and_others_do),
        cmocka_unit_test(it_grows_for_more_hot_keys_than_it_held),
        cmocka_unit_test(it_notices_hot_keys_that_no_batch_has_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
