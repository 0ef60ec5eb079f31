#include "base/fixture.h"
#include "rules/template.h"

/* Renders up to two fields from `values`. */
static enum value_state render(const char *text, const struct value *values, struct buf *out)
{
    struct template template;
    struct error error;
    struct buf scratch = {0};
    assert_true(template_parse(&template, text, &error));
    enum value_state state = template_render(&template, (unsigned[]){0, 1}, values, &scratch, out);
    template_free(&template);
    buf_free(&scratch);
    return state;
}

static void fields_pass_through_their_filters_in_order(void **state)
{
    static const char *const cases[][3] = {
        {"constant", "", "constant"},
        {"a:{x}:{y}.", "1", "a:1:second."},
        {"{{{x}}}{{x}}", "1", "{1}{x}"},
        {"{ x | LOWER }", "ÀbÇ-Ж", "àbç-ж"},
        {"<{x|lower}>", "", "<>"},
        {"{x|lower}", "Ⱥ", "ⱥ"}, /* two bytes become three */
        {"{x|hex}", "Z\xFF", "5aff"},
        {"{x|urlencode}", "a:b c", "a%3Ab%20c"},
        {"{x|md5}", "", "d41d8cd98f00b204e9800998ecf8427e"},
        {"{x|lower|md5}", "ABC", "900150983cd24fb0d6963f7d28e17f72"},
        {"{x|sha1}", "abc", "a9993e364706816aba3e25717850c26c9cd0d89d"},
        {"{x|urlencode|lower}", "A:", "a%3a"},
        {"{x|replace(':','-')}", "a:b::", "a-b--"},
        {"{x | replace( \"'|\" , '' ) | hex}", "a'|b", "6162"},
        {"{x|replace('aa','a')}", "aaaaa", "aaa"},
        {"{x|nospace}", " a\tb\r\n\v\fc ", "abc"},
        {"{x|uuid}", "0123456789ABCDEF0123456789abcdef", "01234567-89ab-cdef-0123-456789abcdef"},
        {"{x|uuid}", "0123456789abcdef", "30313233-3435-3637-3839-616263646566"},
        {"{x|uuid}", "01234567-89ab-cdef-0123-456789abcdef", "01234567-89ab-cdef-0123-456789abcdef"},
        {"<{'a{x|lower}c'|md5}>{y}", "B", "<900150983cd24fb0d6963f7d28e17f72>second"},
        {"{'{x}:{y}:'|md5}", "7", "7a0d44bb354f5184000cbb561593d66f"},
        {"{'abc' | SHA1 }{x}", "!", "a9993e364706816aba3e25717850c26c9cd0d89d!"},
        {"{''|md5}}}", "", "d41d8cd98f00b204e9800998ecf8427e}"},
        {"{x|lower|urlencode|urlencode|hex}", "A:", "612532353341"},
    };
    (void)state;
    struct buf out = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct value values[] = {{slice_of(cases[i][1]), VALUE_KNOWN}, {BYTES("second"), VALUE_KNOWN}};
        assert_int_equal(render(cases[i][0], values, &out), VALUE_KNOWN);
        assert_drained(&out, cases[i][2]);
    }
}

static void a_null_field_outweighs_an_unknown_one(void **state)
{
    static const enum value_state cases[][3] = {
        {VALUE_KNOWN, VALUE_NULL, VALUE_NULL},
        {VALUE_UNKNOWN, VALUE_NULL, VALUE_NULL},
        {VALUE_NULL, VALUE_UNKNOWN, VALUE_NULL},
        {VALUE_UNKNOWN, VALUE_KNOWN, VALUE_UNKNOWN},
    };
    (void)state;
    struct buf out = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct value values[] = {{.state = cases[i][0]}, {.state = cases[i][1]}};
        assert_int_equal(render("k:{x}:{y}", values, &out), cases[i][2]);
        assert_int_equal(render("k:{'{x}:{y}'|md5}", values, &out), cases[i][2]);
    }
    buf_free(&out);
}

static void assert_refused(const char *text, const char *message)
{
    struct template template;
    struct error error;
    assert_false(template_parse(&template, text, &error));
    assert_int_equal(error.kind, ERROR_CONFIG);
    assert_contains(error.text, message);
    template_free(&template);
}

static void a_malformed_template_says_what_is_wrong(void **state)
{
    (void)state;
    assert_refused("k:{id", "'{' has no partner");
    assert_refused("k:{id}}", "'}' has no partner");
    assert_refused("k:{}", "names no column");
    assert_refused("k:{ |hex}", "names no column");
    assert_refused("{\"id\": {id}}", "{{ and }} for literal braces");
    assert_refused("k:{id|upper}", "unknown filter \"upper\"");
    assert_refused("k:{id|hex|hex|hex|hex|hex}", "at most 4 filters");
    assert_refused("k:{id|replace}", "write replace(':', '-')");
    assert_refused("k:{id|replace('', 'x')}", "write replace(':', '-')");
    assert_refused("k:{id|replace(':')}", "write replace(':', '-')");
    assert_refused("k:{id|hex|uuid}", "make it the first filter");
    assert_refused("k:{'{id}:'}", "end it with '|md5}");
    assert_refused("k:{'{id}:'|hex}", "end it with '|md5}");
    assert_refused("k:{'{'{id}'|md5}'|md5}", "end it with '|md5}");
    struct buf many = {0};
    for (int i = 0; i <= TEMPLATE_MAX_FIELDS; i++)
        buf_add_text(&many, "{x}");
    assert_refused(buf_text(&many), "at most 64 fields");
    buf_free(&many);
}

static void digests_and_foreign_text_cannot_be_reversed(void **state)
{
    (void)state;
    struct buf out = {0};
    assert_false(
        filter_reverse(&(struct filter){.kind = FILTER_MD5}, NULL, BYTES("d41d8cd98f00b204e9800998ecf8427e"), &out));
    assert_false(filter_reverse(&(struct filter){.kind = FILTER_HEX}, NULL, BYTES("abc"), &out));
    assert_false(filter_reverse(&(struct filter){.kind = FILTER_URLENCODE}, NULL, BYTES("100%"), &out));
    buf_free(&out);
}

static void templates_meet_only_if_both_ends_agree(void **state)
{
    static const struct {
        const char *a, *b;
        bool may_meet;
    } cases[] = {
        {"o:1:{id}", "o:2:{id}", false}, {"o:{id}:1", "o:{id}:11", false}, {"o:{id}", "o:{id}:1", true},
        {"o:{id}1", "o:1:{id}:1", true}, {"o:7:a", "o:{id}:a", true},      {"o:7:a", "o:{id}:b", false},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct template a, b;
        assert_true(template_parse(&a, cases[i].a, &(struct error){0}));
        assert_true(template_parse(&b, cases[i].b, &(struct error){0}));
        assert_int_equal(template_may_meet(&a, &b), cases[i].may_meet);
        assert_int_equal(template_may_meet(&b, &a), cases[i].may_meet);
        template_free(&a);
        template_free(&b);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_pass_through_their_filters_in_order),
        cmocka_unit_test(a_null_field_outweighs_an_unknown_one),
        cmocka_unit_test(a_malformed_template_says_what_is_wrong),
        cmocka_unit_test(digests_and_foreign_text_cannot_be_reversed),
        cmocka_unit_test(templates_meet_only_if_both_ends_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
