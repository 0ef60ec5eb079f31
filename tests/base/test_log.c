#include <unistd.h>

#include "base/clock.h"
#include "base/fixture.h"
#include "base/log.h"
#include "base/printable.h"

enum { FLOOD = 3 * LOG_BURST };

struct capture {
    FILE *file;
    int saved;
};

static struct capture capture_begin(void)
{
    struct capture capture = {tmpfile(), dup(STDERR_FILENO)};
    dup2(fileno(capture.file), STDERR_FILENO);
    return capture;
}

/* Returns the number of lines. */
static size_t capture_end(struct capture capture, struct buf *text)
{
    size_t lines = 0;
    dup2(capture.saved, STDERR_FILENO);
    close(capture.saved);
    rewind(capture.file);
    for (int byte; (byte = getc(capture.file)) != EOF; lines += byte == '\n')
        buf_add_char(text, (char)byte);
    fclose(capture.file);
    return lines;
}

static void flood_is_cut_and_counted_and_spares_other_sites(void **state)
{
    struct buf text = {0}, report = {0};
    uint64_t omitted = log_count_omitted(), warnings = log_count(LOG_LEVEL_WARNING);
    struct capture capture = capture_begin();
    for (int i = 0; i < FLOOD; i++)
        log_warn("flood %d", i);
    log_warn("elsewhere");
    log_tick(clock_ms() + LOG_OMISSIONS_MS);
    log_tick(INT64_MAX);
    size_t written = capture_end(capture, &text) - 2;

    assert_in_range(written, LOG_BURST, LOG_BURST + 60 * LOG_RATE);
    assert_int_equal(log_count_omitted() - omitted, FLOOD - written);
    assert_int_equal(log_count(LOG_LEVEL_WARNING) - warnings, FLOOD + 1);
    buf_printf(&report, "warning: left out %zu lines like this one: flood ", FLOOD - written);
    assert_contains(buf_text(&text), buf_text(&report));
    assert_contains(buf_text(&text), "warning: elsewhere\n");
    buf_free(&text);
    buf_free(&report);
    (void)state;
}

static void new_error_gets_through_a_flood(void **state)
{
    struct buf text = {0};
    struct capture capture = capture_begin();
    for (int i = 0; i <= FLOOD; i++)
        log_error("%s", i < FLOOD ? "the same" : "news");
    log_tick(INT64_MAX);
    assert_in_range(capture_end(capture, &text), LOG_BURST, LOG_BURST + 60 * LOG_RATE);
    assert_contains(buf_text(&text), "error: news\n");
    buf_free(&text);
    (void)state;
}

static void message_that_grows_most_still_makes_one_line(void **state)
{
    struct buf message = {0}, text = {0};
    add_repeated(&message, '\xFF', 10000);
    log_use_json(true);
    struct capture capture = capture_begin();
    log_info("%s", buf_text(&message));
    log_use_json(false);
    assert_int_equal(capture_end(capture, &text), 1);
    assert_contains(buf_text(&text), "\\\\xff\"}\n");
    buf_free(&message);
    buf_free(&text);
    (void)state;
}

static void only_printable_characters_stand(void **state)
{
    static const struct {
        struct slice text;
        const char *line;
    } cases[] = {
        {LITERAL("é€😀"), "é€😀"},
        {LITERAL("a\0\r\x7F"), "a\\x00\\x0d\\x7f"},
        {LITERAL("\xE2\x80\xA8"), "\\xe2\\x80\\xa8"}, /* a line separator */
        {LITERAL("\xC0\x8A"), "\\xc0\\x8a"},          /* overlong */
        {LITERAL("\xED\xA0\x80"), "\\xed\\xa0\\x80"}, /* a surrogate */
        {LITERAL("é\xE2\x82"), "é\\xe2\\x82"},        /* cut short */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct buf out = {0};
        printable_line(&out, cases[i].text);
        assert_drained(&out, cases[i].line);
    }
    (void)state;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flood_is_cut_and_counted_and_spares_other_sites),
        cmocka_unit_test(new_error_gets_through_a_flood),
        cmocka_unit_test(message_that_grows_most_still_makes_one_line),
        cmocka_unit_test(only_printable_characters_stand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
