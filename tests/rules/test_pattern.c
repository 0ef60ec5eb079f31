#include "base/fixture.h"
#include "rules/pattern.h"

static void a_pattern_takes_only_keys_that_its_columns_can_make(void **state)
{
    static const struct {
        const char *template, *shapes, *taken[4], *left[8];
    } cases[] = {
        {"u:{id}",
         "i",
         {"u:0", "u:-7", "u:18446744073709551615"},
         {"u:", "u:7:session", "u:007", "u:-0", "u:-", "u:1.5", "uu:7", "u:100000000000000000000"}},
        {"u:{name}", "t", {"u:", "u:a b"}, {"u:a:b", "u", "U:a"}},
        {"u:{name}:x", "*", {"u::x", "u:a:x:x"}, {"u:x", "u:a:xy"}},
        {"n{x}", "n", {"n-0.50", "n1.5e-20"}, {"ne", "n1.", "n.5"}},
        {"d{x}", "d", {"d0000-00-00"}, {"d2024-1-1", "d2024-01-011", "d20240101--"}},
        {"c{x}", "c", {"c-838:59:59.5"}, {"c12", "c:"}},
        {"w{x}", "w", {"w2024-02-29 01:02:03", "w2024-02-29 01:02:03.456"}, {"w2024-02-29"}},
        {"a{x}", "a", {"a::", "a192.0.2.0", "a::ffff:192.0.2.1"}, {"a", "abad"}},
        {"x{x|hex}", "x", {"x", "x00ff"}, {"x0", "x00FF"}},
        {"m{x|md5}", "m", {"md41d8cd98f00b204e9800998ecf8427e"}, {"md41d8cd98f00b204e9800998ecf8427"}},
        {"p{x|urlencode}", "p", {"pa%3Ab~"}, {"pa:b", "pa b"}},
        {"{{all}}", "", {"{all}"}, {"{all}x", ""}},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct pattern *pattern = pattern_new(cases[i].template, cases[i].shapes);
        for (size_t j = 0; j < COUNT(cases[i].taken) && cases[i].taken[j]; j++)
            if (!pattern_match(pattern, slice_of(cases[i].taken[j]), NULL))
                fail_msg("%s leaves %s", cases[i].template, cases[i].taken[j]);
        for (size_t j = 0; j < COUNT(cases[i].left) && cases[i].left[j]; j++)
            if (pattern_match(pattern, slice_of(cases[i].left[j]), NULL))
                fail_msg("%s takes %s", cases[i].template, cases[i].left[j]);
        pattern_free(pattern);
    }
}

static void saved_shapes_must_suit_the_template(void **state)
{
    (void)state;
    assert_null(pattern_new("u:{id}", ""));
    assert_null(pattern_new("u:{id}", "ii"));
    assert_null(pattern_new("u:{id}", "?"));
    assert_null(pattern_new("u:{id}", "\xFF"));
    assert_null(pattern_new("u:{id", "i"));
}

static void equality_is_of_key_sets_not_column_names(void **state)
{
    static const char *const others[][2] = {
        {"u:{uid}.", "i"}, {"u:{id}.", "t"}, {"v:{id}.", "i"}, {"u:{id}", "i"}, {"u:{id}{n}.", "ii"}};
    (void)state;
    struct pattern *pattern = pattern_new("u:{id}.", "i");
    for (size_t i = 0; i < COUNT(others); i++) {
        struct pattern *other = pattern_new(others[i][0], others[i][1]);
        assert_int_equal(pattern_equal(pattern, other), i == 0);
        pattern_free(other);
    }
    pattern_free(pattern);
}

static void unclear_borders_are_ambiguous(void **state)
{
    static const struct {
        const char *template, *shapes;
        bool ambiguous;
    } cases[] = {
        {"k{a}{b}", "ii", true},        {"k{a}0{b}", "ii", true}, {"k{a}-{b}", "ii", false}, {"k{a}_{b}", "tt", true},
        {"k{a}:{b}", "tt", false},      {"k{a}:{b}", "**", true}, {"k{a}_{b}", "ti", false}, {"k{a}{b}", "mt", false},
        {"k{a}:{b}:{c}", "i*i", false}, {"k{a}.{b}", "nn", true}, {"k{a}:{b}", "aa", true},  {"k{a}--{b}", "ti", true},
    };
    (void)state;
    for (size_t i = 0, first, second; i < COUNT(cases); i++) {
        struct pattern *pattern = pattern_new(cases[i].template, cases[i].shapes);
        if (pattern_is_ambiguous(pattern, &first, &second) != cases[i].ambiguous)
            fail_msg("misjudged %s as %s", cases[i].template, cases[i].shapes);
        pattern_free(pattern);
    }
}

static void backtracking_is_bounded(void **state)
{
    (void)state;
    struct pattern *pattern = pattern_new("k{a}{b}{c}{d}{e}{f}{g}{h}!", "tttttttt");
    struct buf key = {0};
    add_repeated(&key, 'k', 250);
    assert_false(pattern_match(pattern, buf_slice(&key), NULL));
    buf_free(&key);
    pattern_free(pattern);
}

static const struct sample {
    enum column_kind kind;
    const char *texts[4];
} SAMPLES[] = {
    {COLUMN_INTEGER, {"0", "-1", "10", "18446744073709551615"}},
    {COLUMN_DOUBLE, {"-0", "1.5e-20", "100", "0.25"}},
    {COLUMN_DATE, {"0000-00-00", "2024-02-29", "9999-12-31", "2024-00-15"}},
    {COLUMN_TIME, {"00:00:00", "-838:59:59", "01:02:03.5", "100:00:00"}},
    {COLUMN_DATETIME,
     {"0000-00-00 00:00:00", "2024-02-29 01:02:03.5", "1970-01-01 00:00:01", "9999-12-31 23:59:59.999999"}},
    {COLUMN_INET6, {"::", "2001:db8::", "::ffff:192.0.2.1", "1::1"}},
    {COLUMN_TEXT, {"", "a-", "_1.e", "é %41/0"}},
};

struct trial {
    struct buf template;
    char shapes[4];
    struct value values[3];
};

static void add_random_field(struct trial *trial, size_t index, uint64_t *random)
{
    static const char *const borders[] = {":", ":", "", "-", "_", ".", "/", "0", ":e"};
    static const char *const filters[] = {"",           "",     "",      "|lower",        "|hex",
                                          "|urlencode", "|md5", "|sha1", "|urlencode|hex"};
    const struct sample *sample = &SAMPLES[random_below(random, COUNT(SAMPLES))];
    struct template so_far;
    struct error error;
    buf_add_text(&trial->template, borders[random_below(random, COUNT(borders))]);
    buf_printf(&trial->template, "{c%s}", filters[random_below(random, COUNT(filters))]);
    assert_true(template_parse(&so_far, buf_text(&trial->template), &error));
    trial->shapes[index] =
        (char)shape_of(&so_far.fields[index], &(struct column){.kind = sample->kind}, random_below(random, 2));
    trial->values[index] = (struct value){slice_of(sample->texts[random_below(random, 4)]), VALUE_KNOWN};
    template_free(&so_far);
}

static void assert_reverses(const struct pattern *pattern, const struct slice *fields, const struct value *values)
{
    for (size_t i = 0; i < pattern->template.field_count; i++) {
        struct buf text = {0};
        bool digest = pattern->shapes[i] == SHAPE_MD5 || pattern->shapes[i] == SHAPE_SHA1;
        buf_add_slice(&text, fields[i]);
        if (field_reverse(&pattern->template.fields[i], NULL, &text) == digest ||
            (!digest && !slice_equal(buf_slice(&text), values[i].text)))
            fail_msg("%s as %s reads \"%.*s\" as \"%s\"", pattern->text, pattern->shapes, SLICE_ARGS(values[i].text),
                     buf_text(&text));
        buf_free(&text);
    }
}

static void every_key_matches_its_pattern_and_gives_back_its_fields(void **state)
{
    (void)state;
    struct buf scratch = {0};
    uint64_t random = 1;
    unsigned reversed = 0;
    for (unsigned round = 0; round < 6000; round++) {
        struct trial trial = {0};
        struct buf key = {0};
        struct slice fields[3];
        size_t first, second;
        for (size_t i = 0; i <= round % 3; i++)
            add_random_field(&trial, i, &random);
        struct pattern *pattern = pattern_new(buf_text(&trial.template), trial.shapes);
        template_render(&pattern->template, (unsigned[]){0, 1, 2}, trial.values, &scratch, &key);
        if (!pattern_match(pattern, buf_slice(&key), fields))
            fail_msg("%s as %s leaves %s", pattern->text, pattern->shapes, buf_text(&key));
        if (!pattern_is_ambiguous(pattern, &first, &second)) {
            assert_reverses(pattern, fields, trial.values);
            reversed++;
        }
        pattern_free(pattern);
        buf_free(&trial.template);
        buf_free(&key);
    }
    assert_in_range(reversed, 3000, 5999);
    buf_free(&scratch);
}

static void a_rewritten_field_has_the_narrowest_shape_that_holds_it(void **state)
{
    static const struct {
        const char *template;
        enum column_kind kind;
        enum shape shape;
    } cases[] = {
        {"{c|replace(':','-')}", COLUMN_TEXT, SHAPE_COLONLESS},
        {"{c|replace('/',':')}", COLUMN_TEXT, SHAPE_ANY},
        {"{c|nospace}", COLUMN_TEXT, SHAPE_TEXT},
        {"{c|replace(':','-')}", COLUMN_INTEGER, SHAPE_INTEGER},
        {"{c|replace('-','m')}", COLUMN_INTEGER, SHAPE_URL},
        {"{c|replace('-','')}", COLUMN_DATE, SHAPE_DIGITS},
        {"{c|replace(' ','T')}", COLUMN_DATETIME, SHAPE_STAMP},
        {"{c|uuid|replace('-','')}", COLUMN_BINARY, SHAPE_MD5},
        {"{'{c}:'|sha1}", COLUMN_INTEGER, SHAPE_SHA1},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct template template;
        assert_true(template_parse(&template, cases[i].template, &(struct error){0}));
        assert_int_equal(shape_of(template.fields, &(struct column){.kind = cases[i].kind}, false), cases[i].shape);
        template_free(&template);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rewritten_field_has_the_narrowest_shape_that_holds_it),
        cmocka_unit_test(a_pattern_takes_only_keys_that_its_columns_can_make),
        cmocka_unit_test(saved_shapes_must_suit_the_template),
        cmocka_unit_test(equality_is_of_key_sets_not_column_names),
        cmocka_unit_test(unclear_borders_are_ambiguous),
        cmocka_unit_test(backtracking_is_bounded),
        cmocka_unit_test(every_key_matches_its_pattern_and_gives_back_its_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
