#include <unistd.h>

#include "base/fixture.h"
#include "base/spool.h"

enum { RECORD_SIZE = 100000, MAX_RECORDS = 64 }; /* about ten records to a chunk */

/* Each record is one byte repeated; `marks` lists those that the spool should hold. */
struct model {
    char marks[MAX_RECORDS];
    size_t count, read;
};

static void append(struct spool *spool, struct model *model, char mark)
{
    struct error error;
    add_repeated(&spool->memory, mark, RECORD_SIZE);
    model->marks[model->count++] = mark;
    assert_true(spool_spill(spool, &error));
}

static bool check_run(void *context, struct slice records)
{
    struct model *model = context;
    assert_int_equal(records.size % RECORD_SIZE, 0);
    for (size_t at = 0; at < records.size; at += RECORD_SIZE, model->read++) {
        assert_true(model->read < model->count);
        assert_int_equal(records.data[at], model->marks[model->read]);
        assert_int_equal(records.data[at + RECORD_SIZE - 1], model->marks[model->read]);
    }
    return true;
}

static void assert_holds(struct spool *spool, struct model *model)
{
    struct error error;
    model->read = 0;
    assert_true(spool_read(spool, check_run, model, &error));
    assert_int_equal(model->read, model->count);
}

static void records_spill_to_a_file_without_a_name(void **state)
{
    (void)state;
    char directory[] = P_tmpdir "/stoker-spool.XXXXXX";
    struct spool spool;
    struct model model = {0};
    assert_non_null(mkdtemp(directory));
    spool_init(&spool, directory);
    while (model.count < MAX_RECORDS) {
        append(&spool, &model, (char)model.count);
        assert_in_range(spool.memory.size, 0, 20 * RECORD_SIZE);
    }
    assert_int_equal(rmdir(directory), 0);
    assert_holds(&spool, &model);
    spool_clear(&spool);
    assert_holds(&spool, &(struct model){0});
    spool_free(&spool);
}

static void truncation_returns_to_any_earlier_point(void **state)
{
    (void)state;
    struct spool spool;
    struct model model = {0};
    struct spool_point points[MAX_RECORDS];
    struct error error;
    uint64_t random = 1;
    spool_init(&spool, P_tmpdir);
    for (unsigned round = 0, mark = 0; round < 30; round++) {
        for (unsigned n = 1 + random_below(&random, 30); n > 0 && model.count < MAX_RECORDS; n--) {
            points[model.count] = spool_tell(&spool);
            append(&spool, &model, (char)mark++);
        }
        assert_holds(&spool, &model);
        model.count = random_below(&random, model.count);
        assert_true(spool_truncate(&spool, points[model.count], &error));
        assert_holds(&spool, &model);
    }
    spool_free(&spool);
}

static bool stop_at_once(void *context, struct slice records)
{
    (void)records;
    ++*(unsigned *)context;
    return false;
}

static void a_reader_can_stop_early(void **state)
{
    (void)state;
    struct spool spool;
    struct model model = {0};
    struct error error;
    unsigned calls = 0;
    spool_init(&spool, P_tmpdir);
    while (model.count < 30)
        append(&spool, &model, 'r');
    assert_true(spool_read(&spool, stop_at_once, &calls, &error));
    assert_int_equal(calls, 1);
    spool_free(&spool);
}

static void a_failed_spill_names_the_directory_and_loses_nothing(void **state)
{
    (void)state;
    struct spool spool;
    struct model model = {.count = 20};
    struct error error;
    spool_init(&spool, "/dev/null/spool");
    add_repeated(&spool.memory, 0, model.count * RECORD_SIZE);
    assert_false(spool_spill(&spool, &error));
    assert_contains(error.text, "/dev/null/spool");
    assert_holds(&spool, &model);
    spool_free(&spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_spill_to_a_file_without_a_name),
        cmocka_unit_test(truncation_returns_to_any_earlier_point),
        cmocka_unit_test(a_reader_can_stop_early),
        cmocka_unit_test(a_failed_spill_names_the_directory_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
