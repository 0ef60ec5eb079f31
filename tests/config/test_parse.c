#include "base/fixture.h"
#include "config/config.h"
#include "config/difference.h"

/* The texts here have ' where a file has ". */
#define SOURCE "source = { host = 'db'; user = 'u'; };\n"
#define RULES "rules = ( { table = 'shop.users'; key = 'u:{id}'; } );\n"
#define RULE_WITH(options) SOURCE "rules = ( { table = 'shop.users'; key = 'u:{id}';\n" options " } );"

static struct config *parse(const char *text, struct error *error)
{
    struct slice original = slice_of(text);
    char *copy = exact_copy(original);
    for (char *quote; (quote = memchr(copy, '\'', original.size));)
        *quote = '"';
    struct config *config = config_parse((struct slice){copy, original.size}, "my.cfg", error);
    free(copy);
    return config;
}

static struct config *parse_good(const char *text)
{
    struct error error;
    struct config *config = parse(text, &error);
    if (!config) {
        fail_msg("%s", error.text);
        abort();
    }
    return config;
}

static void an_empty_file_gives_the_embedded_store(void **state)
{
    (void)state;
    struct config *config = parse_good("");
    assert_int_equal(config->source.hosts.count + config->rule_count + config->admin.count, 0);
    assert_int_equal(config->cache_count, 1);
    assert_int_equal(config->caches[0].kind, CACHE_EMBEDDED);
    assert_string_equal(config->caches[0].servers.at[0].text, "127.0.0.1:11211");
    assert_int_equal(config->caches[0].memory, 256 << 20);
    config_free(config);
}

static void options_left_out_take_their_defaults(void **state)
{
    (void)state;
    struct config *config = parse_good(SOURCE RULES);
    assert_string_equal(config->source.hosts.at[0].text, "db:3306");
    assert_string_equal(config->source.password.text, "");
    assert_string_equal(config->state_dir, "/var/lib/stoker");
    assert_int_equal(config->fill_window_ms, 2000);
    assert_int_equal(config->ledger_memory, 64 << 20);
    assert_int_equal(config->sweep_rate, 20000);
    assert_int_equal(config->rules[0].action, EFFECT_DELETE);
    assert_int_equal(config->rules[0].ttl_ms, 0);
    assert_int_equal(config->rules[0].cache_count, 1);
    assert_false(config->rules[0].prefill || config->rules[0].colons);
    config_free(config);
}

static void a_source_and_its_readers_load_whole(void **state)
{
    (void)state;
    setenv("STOKER_TEST_WORD", "p\"${w}", 1);
    struct config *config = parse_good(
        "source = { host = ['a', 'b:1']; port = 3307; user = 'u';\n"
        "  password = '${STOKER_TEST_WORD}$${x}$'; server_id = 4294967295; heartbeat_tables = '`a.b`.`c`'; };\n"
        "readers = ( { host = 'r'; user = 'ro'; }, { lag = '5s'; } );\n" RULES);
    assert_int_equal(config->source.hosts.count, 2);
    assert_string_equal(config->source.hosts.at[0].text, "a:3307");
    assert_string_equal(config->source.hosts.at[1].text, "b:1");
    assert_string_equal(config->source.password.text, "p\"${w}${x}$");
    assert_int_equal(config->source.server_id, UINT32_MAX);
    assert_string_equal(config->source.heartbeat_tables[0].database, "a.b");
    assert_string_equal(config->source.heartbeat_tables[0].name, "c");
    assert_int_equal(config->reader_count, 2);
    assert_string_equal(config->readers[0].user, "ro");
    assert_string_equal(config->readers[0].password.text, config->source.password.text);
    assert_int_equal(config->readers[1].lag_ms, 5000);
    config_free(config);
}

static void a_rule_with_several_keys_becomes_several_rules(void **state)
{
    (void)state;
    struct config *config = parse_good(
        SOURCE
        "caches = ( { name = 'local'; type = 'embedded'; }, { name = 'one'; type = 'memcached'; servers = 'm'; } );\n"
        "rules = ( { name = 'user'; table = 'shop.users'; key = ['a:{id}', 'b:${id}']; action = 'set';\n"
        "            value = '${price}'; ttl = '1h'; prefill = true; caches = ['one', 'local', 'one']; } );");
    assert_string_equal(config->caches[1].servers.at[0].text, "m:11211");
    assert_int_equal(config->rule_count, 2);
    for (size_t i = 0; i < 2; i++) {
        const struct rule_config *rule = &config->rules[i];
        assert_string_equal(rule->key, i ? "b:${id}" : "a:{id}");
        assert_string_equal(rule->name, "user");
        assert_string_equal(rule->place, "my.cfg:3");
        assert_string_equal(rule->value, "${price}");
        assert_true(rule->action == EFFECT_SET && rule->prefill && rule->ttl_ms == 3600000);
        assert_true(rule->cache_count == 2 && rule->caches[0] == 1 && rule->caches[1] == 0);
    }
    config_free(config);
}

static void quantities_take_units(void **state)
{
    static const struct {
        const char *text;
        int64_t window_ms, memory;
    } cases[] = {
        {"fill_window = '250ms'; ledger_memory = '2048KB';", 250, 2 << 20},
        {"fill_window = '1.1s'; ledger_memory = '1.5 gib';", 1100, 3 << 29},
        {"fill_window = '2m'; ledger_memory = 5000000000;", 120000, 5000000000},
        {"fill_window = 3; ledger_memory = '64GB';", 3000, 64LL << 30},
        {"fill_window = 0.07; ledger_memory = '1M';", 70, 1 << 20},
        {"fill_window = '0.1ms'; ledger_memory = 1048576;", 1, 1 << 20},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct config *config = parse_good(cases[i].text);
        assert_int_equal(config->fill_window_ms, cases[i].window_ms);
        assert_int_equal(config->ledger_memory, cases[i].memory);
        config_free(config);
    }
}

static void files_load_as_people_save_them(void **state)
{
    static const char *const cases[][2] = {
        {"# notes\r\nstate_dir = '/s';\r\n\r\n", "/s"},
        {"\xEF\xBB\xBFstate_dir = '/s';", "/s"},
        {"state_dir = '/a\r\nb';\r\n", "/a\nb"},
        {"# gr\xF6sser\nstate_dir = '/s';", "/s"},
        {"# notes\rstate_dir = '/s';\r", "/s"},
        {"state_dir\xC2\xA0= '/s\xC2\xA0';", "/s\xC2\xA0"},
        {"state_dir = '/s'; # the last line", "/s"},
        {"state_dir = '/s'\n// a stray ' quote", "/s"},
        {"caches = ( { type = 'memcached'; servers = ['a', 'b',]; }, # more\r\n /* later */ ); state_dir = '/s';",
         "/s"},
        {"state_dir = '/a,] \\',) # 12345678901 //';", "/a,] \",) # 12345678901 //"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct config *config = parse_good(cases[i][0]);
        assert_string_equal(config->state_dir, cases[i][1]);
        config_free(config);
    }
}

static void an_error_names_its_line_and_the_fault(void **state)
{
    static const char *const cases[][2] = {
        {"\n\nadmin = ;", "my.cfg:3: syntax error"},
        {"\xEF\xBB\xBF/* a\r\nb */\r\nfill_windw = 1;",
         "my.cfg:3: unknown option fill_windw: did you mean fill_window?"},
        {"\nstäte_dir = '/s';", "my.cfg:2: unknown option stäte_dir: did you mean state_dir?"},
        {"\r\nstate_dir = '/gr\xF6sser';", "my.cfg:2: this is not UTF-8 text"},
        {"sweep_rate = 1;\nsweep_rate = 2;", "my.cfg:2: this option is set twice"},
        {"sweep_rate = -4294967295;", "my.cfg:1: sweep_rate must be from 1"},
        {"zzz = 1;", "my.cfg:1: unknown option zzz: the options here are source,"},
        {"\nfill_window = '2 weeks';", "my.cfg:2: fill_window takes a duration"},
        {"fill_window = 'nan';", "my.cfg:1: fill_window takes a duration"},
        {"fill_window = '-0.1ms';", "my.cfg:1: fill_window must be from 0s to 1h"},
        {"ledger_memory = 64;", "my.cfg:1: ledger_memory must be from 1MB to 64GB, not 64"},
        {"sweep_rate = 1.5;", "my.cfg:1: sweep_rate takes a whole number"},
        {"sweep_rate = 4294967297;", "my.cfg:1: sweep_rate must be from 1"},
        {"state_dir = 5;", "my.cfg:1: state_dir takes text"},
        {"\nstate_dir = '${STOKER_TEST_UNSET}';", "my.cfg:2: the environment variable STOKER_TEST_UNSET is not set"},
        {"\nadmin = 'localhost';", "my.cfg:2: admin: \"localhost\" is not an address"},
        {"\n" RULES, "my.cfg:2: rules need a database"},
        {SOURCE, "my.cfg:1: a source needs rules"},
        {RULES "source = { host = 'db'; };", "my.cfg:2: user is missing"},
        {SOURCE RULES "readers = ( { user = 'r'; } );", "my.cfg:3: a reader has either a host"},
        {"caches = ();", "my.cfg:1: caches is empty"},
        {"caches = ['a'];", "my.cfg:1: caches takes { ... }"},
        {"caches = ( {\ntype = 'disk'; } );", "my.cfg:2: a cache's type is"},
        {"caches = { type = 'memcached';\nservers = ['a', 'a:11211']; };", "my.cfg:2: servers lists a:11211 twice"},
        {RULES "source = { user = 'u';\nhost = ['/s', '/s']; };", "my.cfg:3: host lists /s twice"},
        {"caches = { type = 'redis'; servers = 'a'; tls = true;\ntls_name = ''; };", "my.cfg:2: tls_name is the whole"},
        {"caches = { type = 'redis'; servers = 'a';\nsentinel_password = 'se${cr}et'; };",
         "my.cfg:2: sentinel_password names an environment variable"},
        {"caches = ( { type = 'embedded'; },\n{ type = 'embedded'; } );", "my.cfg:2: two caches are named"},
        {SOURCE "rules = { key = 'k';\ntable = 'users'; };", "my.cfg:3: \"users\" needs its database"},
        {SOURCE "rules = { table = 'a.b';\nkey = []; };", "my.cfg:3: key is empty"},
        {RULE_WITH("action = 'update';"), "my.cfg:3: action is"},
        {RULE_WITH("ttl = '1h';"), "my.cfg:3: a delete rule stores nothing: remove ttl"},
        {RULE_WITH("action = 'set';"), "my.cfg:2: a rule that stores needs either columns"},
        {RULE_WITH("action = 'set'; columns = '*'; value = 'v';"), "my.cfg:2: a rule that stores needs either"},
        {RULE_WITH("action = 'replace'; value = 'v'; prefill = true;"), "my.cfg:3: prefill needs action"},
        {RULE_WITH("prefill = 'true';"), "my.cfg:3: prefill takes true or false"},
        {RULE_WITH("caches = 'pool';"), "my.cfg:3: no cache is named \"pool\""},
        {RULE_WITH("action = 'set'; value = 'v';") "caches = { type = 'memcached'; servers = ['a', 'b']; };",
         "my.cfg:2: cache \"memcached\" has several servers"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error error;
        if (parse(cases[i][0], &error))
            fail_msg("accepted %s", cases[i][0]);
        assert_int_equal(error.kind, ERROR_CONFIG);
        assert_contains(error.text, cases[i][1]);
    }
}

static void utf16_is_not_taken_for_an_empty_file(void **state)
{
    (void)state;
    struct error error;
    assert_null(config_parse(BYTES("\0#\0\n"), "my.cfg", &error));
    assert_contains(error.text, "save it as UTF-8");
}

static void a_bind_takes_any_name(void **state)
{
    static const char *const names[] = {"größe", "名前", "_id", "2nd", "with space", "true", "plain"};
    (void)state;
    struct config *config = parse_good(SOURCE "rules = { key = 'k{größe}{名前}{_id}{2nd}{with space }{true}{plain}';\n"
                                              "watch = { table = 'a.b'; bind = {\n"
                                              "größe = 'a'; 名前 /* why */ : 'b'; _id='c'; 2nd = 'd';\n"
                                              "'with space' = 'e'; true = 'f'; 'plain' = 'g = h'; }; }; };");
    struct pairs bind = config->rules[0].watches[0].bind;
    assert_int_equal(bind.count, COUNT(names));
    for (size_t i = 0; i < COUNT(names); i++)
        assert_string_equal(bind.at[i].name, names[i]);
    assert_string_equal(bind.at[6].text, "g = h");
    config_free(config);
}

static void a_difference_is_named_by_its_top_level_setting(void **state)
{
    (void)state;
#define TLS_SOURCE "source = { host = 'db'; user = 'u'; tls = true; };" RULES
    static const char *const cases[][3] = {
        {SOURCE RULES, RULE_WITH("ttl = '1h'; action = 'set'; value = 'v';"), ""},
        {"", "fill_window = 2; sync = false; # the defaults", ""},
        {"", "late_fill_window = '61s';", "late_fill_window"},
        {"", "max_lag = '11s';", "max_lag"},
        {"", "warm_rate = 1;", "warm_rate"},
        {"", "sync = true;", "sync"},
        {"", "standby = 'a';", "standby"},
        {"", "caches = { type = 'embedded'; memory = '8MB'; };", "caches"},
        {"caches = { type = 'http'; servers = 'a'; headers = ['A: b', 'C: d']; };",
         "caches = { type = 'http'; servers = 'a'; headers = ['A: bC: d']; };", "caches"},
        {SOURCE RULES, TLS_SOURCE, "source"},
        {SOURCE RULES, SOURCE RULES "outbox = {};", "outbox"},
        {TLS_SOURCE "readers = { host = 'r'; };", TLS_SOURCE "readers = { host = 'r'; tls = true; };", ""},
        {TLS_SOURCE "readers = { host = 'r'; };", TLS_SOURCE "readers = { host = 'r'; tls = false; };", "readers"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct config *a = parse_good(cases[i][0]), *b = parse_good(cases[i][1]);
        const char *forwards = config_difference(a, b), *backwards = config_difference(b, a);
        assert_string_equal(forwards ? forwards : "", cases[i][2]);
        assert_string_equal(backwards ? backwards : "", cases[i][2]);
        config_free(a);
        config_free(b);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_file_gives_the_embedded_store),
        cmocka_unit_test(options_left_out_take_their_defaults),
        cmocka_unit_test(a_source_and_its_readers_load_whole),
        cmocka_unit_test(a_rule_with_several_keys_becomes_several_rules),
        cmocka_unit_test(quantities_take_units),
        cmocka_unit_test(a_difference_is_named_by_its_top_level_setting),
        cmocka_unit_test(a_bind_takes_any_name),
        cmocka_unit_test(files_load_as_people_save_them),
        cmocka_unit_test(an_error_names_its_line_and_the_fault),
        cmocka_unit_test(utf16_is_not_taken_for_an_empty_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
