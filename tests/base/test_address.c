#include "base/fixture.h"
#include "base/net.h"

static void addresses_split_into_host_and_port(void **state)
{
    static const struct {
        const char *written, *host, *text;
        unsigned port;
    } cases[] = {
        {"db", "db", "db:3306", 3306},
        {"db.example:1", "db.example", "db.example:1", 1},
        {"192.0.2.1:65535", "192.0.2.1", "192.0.2.1:65535", 65535},
        {"[2001:db8::1]:80", "2001:db8::1", "[2001:db8::1]:80", 80},
        {"[::1]", "::1", "[::1]:3306", 3306},
        {"2001:db8::80", "2001:db8::80", "[2001:db8::80]:3306", 3306},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct address address;
        struct error error;
        assert_true(address_parse(&address, cases[i].written, 3306, &error));
        assert_string_equal(address.host, cases[i].host);
        assert_string_equal(address.text, cases[i].text);
        assert_int_equal(address.port, cases[i].port);
    }
}

static void a_bad_address_is_quoted_in_the_error(void **state)
{
    static const char *const cases[] = {
        "",        ":80",    "db:",   "db:0", "db:65536", "db:4294967376", "db:-1",       "db:80x",
        "db:http", "db: 80", "[]:80", "[::1", "[::1]80",  "/run/db.sock",  "tcp://db:80", "db :80",
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct address address;
        struct error error;
        if (address_parse(&address, cases[i], 3306, &error))
            fail_msg("accepted \"%s\"", cases[i]);
        assert_int_equal(error.kind, ERROR_CONFIG);
        assert_contains(error.text, cases[i]);
    }
}

static void without_a_default_the_port_is_required(void **state)
{
    (void)state;
    struct address address;
    struct error error;
    assert_false(address_parse(&address, "db", 0, &error));
    assert_true(address_parse(&address, "db:80", 0, &error));
}

static void a_host_is_kept_whole_or_refused(void **state)
{
    (void)state;
    struct address address;
    struct error error;
    struct buf host = {0};
    add_repeated(&host, 'h', 255);
    assert_true(address_parse(&address, buf_text(&host), 65535, &error));
    assert_string_equal(address.host, buf_text(&host));
    assert_string_equal(address.text + 255, ":65535");
    buf_add_char(&host, 'h');
    assert_false(address_parse(&address, buf_text(&host), 65535, &error));
    buf_free(&host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_split_into_host_and_port),
        cmocka_unit_test(a_bad_address_is_quoted_in_the_error),
        cmocka_unit_test(without_a_default_the_port_is_required),
        cmocka_unit_test(a_host_is_kept_whole_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
