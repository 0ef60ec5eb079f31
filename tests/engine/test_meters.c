#include "base/fixture.h"
#include "engine/meters.h"

static void history_keeps_the_newest_samples_with_their_sums_and_peaks(void **state)
{
    struct history *history = xcalloc(1, sizeof *history);
    assert_null(history_at(history, 0));
    for (int64_t ms = 0; ms < (METER_SAMPLES + 10) * 1000; ms += 250)
        history_add(
            history,
            &(struct sample){ms, ms + 250, .rows = 2, .lag_ms = ms % 1000 == 250 ? ms : 0, .interrupted = ms == 10500},
            1000);
    const struct sample *oldest = history_at(history, 0), *newest = history_at(history, METER_SAMPLES - 1);
    assert_int_equal(oldest->began_ms, 10000);
    assert_int_equal(oldest->rows, 8);
    assert_int_equal(oldest->lag_ms, 10250);
    assert_true(oldest->interrupted && !newest->interrupted);
    assert_int_equal(newest->ended_ms, (METER_SAMPLES + 10) * 1000);
    assert_null(history_at(history, METER_SAMPLES));
    free(history);
    (void)state;
}

static void latency_falls_in_the_first_bucket_that_holds_it(void **state)
{
    struct meters *meters = xcalloc(1, sizeof *meters);
    meters_note_applied(meters, 2, METER_LATENCY_BOUNDS[0]);
    meters_note_applied(meters, 3, METER_LATENCY_BOUNDS[0] * 1.01);
    meters_note_applied(meters, 4, 1e6);
    assert_int_equal(meters->commits[0], 2);
    assert_int_equal(meters->commits[1], 3);
    assert_int_equal(meters->commits[METER_BOUNDS], 4);
    assert_int_equal((uint64_t)meters->latency_sum, 4000000);
    free(meters);
    (void)state;
}

static const char *label_of(const char *cause)
{
    struct meters *meters = xcalloc(1, sizeof *meters);
    size_t index = 0;
    meters_note_resync(meters, cause);
    while (!meters->resyncs[index])
        index++;
    free(meters);
    return meters_cause_label(index);
}

static void names_in_a_cause_do_not_choose_its_label(void **state)
{
    assert_string_equal(label_of("TRUNCATE on shop.it does not log \xFF"), "truncate");
    assert_string_equal(label_of("a foreign-key cascade from shop.TRUNCATE x"), "cascade");
    assert_string_equal(label_of("the moon"), "other");
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(history_keeps_the_newest_samples_with_their_sums_and_peaks),
        cmocka_unit_test(latency_falls_in_the_first_bucket_that_holds_it),
        cmocka_unit_test(names_in_a_cause_do_not_choose_its_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
