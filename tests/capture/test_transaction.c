#include "base/fixture.h"
#include "capture/transaction.h"

enum { RULES = 3, LARGE = 2 << 20 };

/* Adds an effect whose key is one letter. */
static void write_key(struct transaction *transaction, char key, size_t value_size)
{
    static const char zeros[LARGE];
    effect_append(&transaction->effects.memory,
                  &(struct effect){.op = EFFECT_SET, .key = {&key, 1}, .value = {zeros, value_size}});
    transaction_spill(transaction);
}

/*
 * A script has a word for each step: a (write key a), A (with a value that spills), +p (savepoint p), <p (roll back to
 * it), < (roll back), ?0 (resync rule 0), !0 (rule 0 cannot roll back), =x (prepare x), >x (commit it), -x (roll it
 * back), . (clear), ~ (forget what is prepared).
 */
static void take_step(struct transaction *transaction, struct slice word)
{
    struct slice name = slice_after(word, 1);
    char verb = word.data[0];
    if (verb == '+')
        transaction_savepoint(transaction, name);
    else if (verb == '<' && name.size)
        transaction_rollback_to(transaction, name);
    else if (verb == '<')
        transaction_rollback(transaction);
    else if (verb == '?')
        transaction_resync(transaction, name.data[0] - '0', RESYNC_OTHER, "a cause");
    else if (verb == '!')
        transaction_note_irreversible(transaction, name.data[0] - '0');
    else if (verb == '=')
        transaction_prepare(transaction, name);
    else if (verb == '>' || verb == '-')
        transaction_conclude(transaction, name, verb == '>');
    else if (verb == '.')
        transaction_clear(transaction);
    else if (verb == '~')
        transaction_forget_prepared(transaction);
    else
        write_key(transaction, verb, verb < 'a' ? LARGE : 1);
}

static void run(struct transaction *transaction, const char *script)
{
    while (*(script += strspn(script, " "))) {
        struct slice word = {script, strcspn(script, " ")};
        take_step(transaction, word);
        script += word.size;
    }
}

static bool list_effects(void *out, struct slice queue)
{
    for (struct effect effect; effect_next(&queue, &effect);)
        buf_add_slice(out, effect.key);
    return true;
}

/* `expected` is the keys that a commit would write, then the rules that it would resync. */
static void assert_outcome(struct transaction *transaction, const char *expected, const char *script)
{
    struct buf out = {0};
    struct error error;
    assert_true(spool_read(&transaction->effects, list_effects, &out, &error));
    size_t count;
    const struct resync_request *requests = transaction_requests(transaction, &count);
    for (size_t i = 0; i < count; i++)
        buf_add_uint(&out, requests[i].rule.index);
    if (strcmp(buf_text(&out), expected) != 0)
        fail_msg("\"%s\" gives \"%s\", not \"%s\"", script, buf_text(&out), expected);
    buf_free(&out);
}

static void check_scripts(const char *const (*cases)[2], size_t count, const char *directory)
{
    for (size_t i = 0; i < count; i++) {
        struct transaction transaction;
        transaction_init(&transaction, directory, RULES);
        run(&transaction, cases[i][0]);
        assert_outcome(&transaction, cases[i][1], cases[i][0]);
        transaction_free(&transaction);
    }
}

static void a_rollback_drops_the_effects_after_its_savepoint(void **state)
{
    static const char *const cases[][2] = {
        {"a +p b <p c", "ac"},
        {"a +p b <P", "a"},
        {"a +p b <p c <p d", "ad"},
        {"a +p b +p c <p", "ab"},
        {"a +p b +q c <q d <p e", "ae"},
        {"A b +p c D E f <p g H", "AbgH"},
        {"a B <", ""},
        {"a +p b +q c <p <q d", "012"},
        {"+p . a <p", "012"},
        {"a <p . b", "b"},
    };
    (void)state;
    check_scripts(cases, COUNT(cases), P_tmpdir);
}

static void resync_requests_outlast_a_rollback(void **state)
{
    static const char *const cases[][2] = {
        {"?2 ?0 ?2", "20"}, {"+p a ?1 <p", "1"}, {"a ?1 <", "1"},        {"?1 . ?1", "1"},
        {"a !1", "a"},      {"a !1 <", "1"},     {"a +p !2 b <p", "a2"}, {"!1 . a <", ""},
    };
    (void)state;
    check_scripts(cases, COUNT(cases), P_tmpdir);
}

static void xa_effects_wait_for_the_commit(void **state)
{
    static const char *const cases[][2] = {
        {"a ?1 =x", ""},
        {"a ?1 =x b . >x", "a1"},
        {"a =x -x", ""},
        {"a =x b =y c =z -x >z", "c"},
        {"a =x b =y >x . >y", "b"},
        {"a =x b =x >x", "b"},
        {"-x", ""},
        {">x", "012"},
        {"a =x >x . >x", "012"},
        {"a =x ~ >x", "012"},
        {"A b =x >x", "012"},
        {"a =x B =x >x", "012"},
    };
    (void)state;
    check_scripts(cases, COUNT(cases), P_tmpdir);
}

static void memory_stands_in_for_a_failed_disk_up_to_a_limit(void **state)
{
    static const char *const cases[][2] = {
        {"a B c", "aBc"},         {"a +p B <p c", "ac"}, {"B =x >x", "B"}, {"a B C c", "012"},
        {"a +p B C <p c", "012"}, {"B C =x >x", "012"},  {"B C . c", "c"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct transaction transaction;
        transaction_init(&transaction, "/dev/null/spool", RULES);
        transaction.max_unspilled = LARGE + LARGE / 2;
        run(&transaction, cases[i][0]);
        assert_outcome(&transaction, cases[i][1], cases[i][0]);
        transaction_free(&transaction);
    }
}

static void the_first_cause_that_may_lose_rows_is_kept(void **state)
{
    (void)state;
    struct transaction transaction;
    size_t count;
    transaction_init(&transaction, P_tmpdir, 2);
    transaction_resync_all(&transaction, RESYNC_UNPROVEN_ROWS, "unproven");
    transaction_resync(&transaction, 0, RESYNC_CASCADE, "a cascade from %s", "shop.users");
    transaction_resync(&transaction, 0, RESYNC_BINLOG, "a gap");
    const struct resync_request *requests = transaction_requests(&transaction, &count);
    assert_int_equal(count, 2);
    assert_int_equal(requests[0].cause.reason, RESYNC_CASCADE);
    assert_string_equal(requests[0].cause.detail, "a cascade from shop.users");
    assert_int_equal(requests[1].cause.reason, RESYNC_UNPROVEN_ROWS);
    transaction_free(&transaction);
}

static void what_is_forgotten_under_pressure_becomes_a_resync(void **state)
{
    static const char *const piles[] = {"+", "a ="};
    static const char *const checks[][3][2] = {
        {{"a +p b <p", "a"}, {"<4199", ""}, {"a <0", "012"}},
        {{">0", "a"}, {". b =x >x", "b"}, {". >4199", "012"}},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(piles); i++) {
        struct transaction transaction;
        transaction_init(&transaction, P_tmpdir, RULES);
        for (unsigned n = 0; n < 4200; n++) {
            char script[16];
            snprintf(script, sizeof script, "%s%u", piles[i], n);
            run(&transaction, script);
        }
        for (size_t j = 0; j < COUNT(checks[i]); j++) {
            run(&transaction, checks[i][j][0]);
            assert_outcome(&transaction, checks[i][j][1], checks[i][j][0]);
        }
        transaction_free(&transaction);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rollback_drops_the_effects_after_its_savepoint),
        cmocka_unit_test(resync_requests_outlast_a_rollback),
        cmocka_unit_test(xa_effects_wait_for_the_commit),
        cmocka_unit_test(memory_stands_in_for_a_failed_disk_up_to_a_limit),
        cmocka_unit_test(the_first_cause_that_may_lose_rows_is_kept),
        cmocka_unit_test(what_is_forgotten_under_pressure_becomes_a_resync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
