#include "base/fixture.h"
#include "core/timeline.h"

enum { NOW_MS = 1000000, HOUR_AGO_MS = NOW_MS - 3600000 };

static const struct config CONFIG = {.fill_window_ms = 2000, .late_fill_window_ms = 60000};

static struct position at_offset(uint64_t offset)
{
    struct position position = {0};
    position_move(&position, slice_of("binlog.000001"), offset);
    return position;
}

static void start_fence(struct timeline *timeline, uint64_t shown)
{
    timeline_reset(timeline, 1);
    timeline_add_sample(timeline, 0, &(struct fence_sample){at_offset(shown), NOW_MS, NOW_MS, .grace_ms = 1000});
    timeline_tick(timeline, NOW_MS + 1, INT64_MAX);
}

static bool settles_at_once(struct timeline *timeline, uint64_t offset, int64_t logged_ms)
{
    struct position end = at_offset(offset);
    timeline_begin_transaction(timeline, &end, false, logged_ms);
    timeline_end_transaction(timeline);
    return timeline_is_settled(timeline);
}

static void after_a_start_an_old_commit_settles_if_the_source_shows_it(void **state)
{
    (void)state;
    struct timeline timeline;
    timeline_init(&timeline, &CONFIG);
    start_fence(&timeline, 200);
    assert_true(settles_at_once(&timeline, 100, HOUR_AGO_MS));
    assert_false(settles_at_once(&timeline, 200, NOW_MS - 2500));
    assert_false(settles_at_once(&timeline, 300, HOUR_AGO_MS));
    timeline_free(&timeline);
}

/* A new primary first sends any errant transaction that it has, however old. */
static void an_old_commit_of_a_new_server_does_not_settle_a_young_one_of_the_last(void **state)
{
    (void)state;
    struct timeline timeline;
    timeline_init(&timeline, &CONFIG);
    start_fence(&timeline, 100);
    assert_false(settles_at_once(&timeline, 200, NOW_MS));
    start_fence(&timeline, 300);
    assert_false(settles_at_once(&timeline, 300, HOUR_AGO_MS));
    timeline_free(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_a_start_an_old_commit_settles_if_the_source_shows_it),
        cmocka_unit_test(an_old_commit_of_a_new_server_does_not_settle_a_young_one_of_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
