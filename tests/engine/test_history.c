#include "base/fixture.h"
#include "engine/history.h"

static void history_keeps_the_newest_samples_with_their_sums_and_peaks(void **state)
{
    struct history *history = xcalloc(1, sizeof *history);
    assert_null(history_at(history, 0));
    for (int64_t ms = 0; ms < (HISTORY_SAMPLES + 10) * 1000; ms += 250)
        history_add(
            history,
            &(struct sample){ms, ms + 250, .rows = 2, .lag_ms = ms % 1000 == 250 ? ms : 0, .interrupted = ms == 10500},
            1000);
    const struct sample *oldest = history_at(history, 0), *newest = history_at(history, HISTORY_SAMPLES - 1);
    assert_int_equal(oldest->began_ms, 10000);
    assert_int_equal(oldest->rows, 8);
    assert_int_equal(oldest->lag_ms, 10250);
    assert_true(oldest->interrupted && !newest->interrupted);
    assert_int_equal(newest->ended_ms, (HISTORY_SAMPLES + 10) * 1000);
    assert_null(history_at(history, HISTORY_SAMPLES));
    free(history);
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(history_keeps_the_newest_samples_with_their_sums_and_peaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
