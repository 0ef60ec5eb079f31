#include "rules/fixture.h"

#define DELETES "key = 'e:{email|lower}';"
#define SETS DELETES "action = 'set'; value = '{id}'; ttl = '1500ms';"
#define REPLACES DELETES "action = 'replace'; value = '{id}';"
#define TWO_TEXTS "key = 'n:{region}:{name}'; action = 'set'; value = '{id}';"

/* A word for each of the first columns. "?" is unknown, as is the rest; "-" is NULL. */
static const struct value *read_row(const char *text, struct value row[COLUMNS])
{
    for (size_t i = 0; text && *(text += strspn(text, " ")); i++) {
        row[i].text = (struct slice){text, strcspn(text, " ")};
        row[i].state = *text == '?' ? VALUE_UNKNOWN : *text == '-' ? VALUE_NULL : VALUE_KNOWN;
        text += row[i].text.size;
    }
    return text ? row : NULL;
}

static void describe_tuple(struct slice tuple, struct buf *out)
{
    for (struct slice text; tuple_next(&tuple, &text);)
        buf_printf(out, "(%.*s)", SLICE_ARGS(text));
}

static void describe(struct slice queue, struct buf *out)
{
    static const char *const verbs[] = {"delete", "set", "replace", "reread"};
    for (struct effect effect; effect_next(&queue, &effect); buf_add_char(out, ';')) {
        assert_int_equal(effect.rule.index, 1);
        buf_printf(out, "%s %.*s%s", verbs[effect.op], SLICE_ARGS(effect.key), effect.value.size ? " " : "");
        if (effect.op == EFFECT_REREAD)
            describe_tuple(effect.value, out);
        else
            buf_add_slice(out, effect.value);
        if (effect.ttl)
            buf_printf(out, " for %us", effect.ttl);
    }
}

/* `expected` ends in "resync" if a key cannot be known. */
static void assert_change(const char *rule, const char *before, const char *after, bool doubtful, const char *expected)
{
    struct binding binding;
    struct renderer renderer = {0};
    struct value rows[2][COLUMNS] = {0};
    struct buf queue = {0}, out = {0};
    assert_true(bind_rule(&binding, rule));
    bool known = effects_of_change(binding.plan, read_row(before, rows[0]), read_row(after, rows[1]), doubtful,
                                   &renderer, &queue);
    describe(buf_slice(&queue), &out);
    buf_add_text(&out, known ? "" : "resync");
    assert_drained(&out, expected);
    buf_free(&queue);
    renderer_free(&renderer);
    unbind(&binding);
}

static void a_change_touches_its_old_key_and_its_new(void **state)
{
    static const char *const cases[][4] = {
        {SETS, NULL, "1 A", "set e:a 1 for 2s;"},
        {SETS, "1 a", NULL, "delete e:a;"},
        {SETS, "1 a", "2 a", "set e:a 2 for 2s;"},
        {SETS, "1 a", "1 b", "delete e:a;set e:b 1 for 2s;"},
        {SETS, "1 a", "1 A", "set e:a 1 for 2s;"},
        {SETS, "1 a", "1 -", "delete e:a;"},
        {SETS, "1 -", "1 a", "set e:a 1 for 2s;"},
        {SETS, "1 a", "- a", "delete e:a;"},
        {SETS, NULL, "1 -", ""},
        {REPLACES, NULL, "1 a", "replace e:a 1;"},
        {DELETES, NULL, "1 a", "delete e:a;"},
        {DELETES, "1 a x", "1 a y", "delete e:a;"},
        {DELETES, "1 a", "1 b", "delete e:a;delete e:b;"},
        {"key = 'all';", "?", "?", "delete all;"},
        {TWO_TEXTS, NULL, "1 ? ? a b", "set n:a:b 1;"},
        {TWO_TEXTS, NULL, "1 ? ? a:b c", "delete n:a:b:c;"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_change(cases[i][0], cases[i][1], cases[i][2], false, cases[i][3]);
}

static void what_is_uncertain_is_never_stored(void **state)
{
    (void)state;
    assert_change(SETS, NULL, "? A", false, "reread e:a (A);");
    assert_change(SETS, NULL, "1 A", true, "reread e:a (A);");
    assert_change(REPLACES, NULL, "? a", false, "delete e:a;");
    assert_change(REPLACES, NULL, "1 a", true, "delete e:a;");
    assert_change(SETS, "1 ?", NULL, false, "resync");
    assert_change(SETS, "1 a", "1 ?", false, "delete e:a;resync");
    assert_change(SETS, "1 ?", "1 b", false, "set e:b 1 for 2s;resync");
    assert_change("key = 'u:{id}'; action = 'set'; columns = '*';", NULL, "1 a b c d ?", false, "reread u:1 (1);");
}

static void json_follows_the_table_and_leaves_out_implicit_columns(void **state)
{
    (void)state;
    assert_change("key = 'u:{id}'; action = 'set'; columns = ['CODE', 'id', 'code'];", NULL, "1 ? \"", false,
                  "set u:1 {\"id\":1,\"code\":\"\\\"\"};");
    assert_change(
        "key = 'u:{id}'; action = 'set'; columns = '*';", NULL, "1 a - c d foo 9", false,
        "set u:1 {\"id\":1,\"email\":\"a\",\"code\":null,\"region\":\"c\",\"name\":\"d\",\"photo\":\"Zm9v\"};");
}

static void a_key_gives_each_of_its_columns_once(void **state)
{
    (void)state;
    struct binding binding;
    struct buf tuple = {0}, out = {0};
    assert_true(bind_rule(&binding, "key = 'k:{name|urlencode}:{name|hex}:{id}';"));
    assert_true(tuple_of_key(binding.plan, BYTES("k:a%3A:613a:-7"), &tuple));
    describe_tuple(buf_slice(&tuple), &out);
    assert_drained(&out, "(a:)(-7)");
    assert_false(tuple_of_key(binding.plan, BYTES("k:a:61:x"), &tuple));
    assert_false(tuple_of_key(binding.plan, BYTES("k:a%:61:7"), &tuple));
    buf_free(&tuple);
    unbind(&binding);
}

static void another_rule_id_reaches_a_lookups_key_but_no_cache_key(void **state)
{
    (void)state;
    static const char key[] = "\0\7\0\0\0rest";
    struct effect effect = {EFFECT_LOOKUP, {7}, .key = {key, sizeof key - 1}, .value = slice_of("value")};
    struct buf effects = {0};
    effect_append_as(&effects, effect, (struct rule_id){0x102});
    effect.op = EFFECT_DELETE;
    effect_append_as(&effects, effect, (struct rule_id){0x102});
    struct effect lookup = effect_load(effects.data), delete = effect_load(effects.data + effect_size(&lookup));
    assert_int_equal(lookup.rule.index, 0x102);
    assert_memory_equal(lookup.key.data, "\0\2\1\0\0rest", sizeof key - 1);
    assert_int_equal(delete.rule.index, 0x102);
    assert_memory_equal(delete.key.data, key, sizeof key - 1);
    buf_free(&effects);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_rule_id_reaches_a_lookups_key_but_no_cache_key),
        cmocka_unit_test(a_change_touches_its_old_key_and_its_new),
        cmocka_unit_test(what_is_uncertain_is_never_stored),
        cmocka_unit_test(json_follows_the_table_and_leaves_out_implicit_columns),
        cmocka_unit_test(a_key_gives_each_of_its_columns_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
