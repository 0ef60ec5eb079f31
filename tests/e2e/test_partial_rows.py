"""Events that hold only part of a row."""
from harness.config import delete_rule, set_rule
from marks import on, on_all_servers, on_mysql_from_8

pytestmark = on_all_servers

WIDE = "CREATE TABLE t (id INT PRIMARY KEY, t TEXT, a INT, b INT, c INT, d INT, e INT, f INT, g INT, h INT DEFAULT 9)"
USERS = "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(20) UNIQUE); INSERT INTO users VALUES (1, 'a'), (2, 'b')"


def expect_never_partial(site):
    """At once the keys are absent or whole; in the end they are whole."""
    expected = site.selected()
    site.wait_applied()
    for key, value in site.cache.get_many(expected).items():
        assert value is None or not expected[key].fault_in(value)
    site.expect_settled(expected)


@on_mysql_from_8
def test_partial_json_update_without_the_old_document(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT, j JSON)")
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, 1, JSON_OBJECT('k', 'aaaa', 'pad', REPEAT('p', 500)))")
    with site.no_resync():
        site.sql("SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL;"
                 "UPDATE t SET n = 2, j = JSON_REPLACE(j, '$.k', 'b')")
        expect_never_partial(site)
    site.expect({"t:1": '{"id":1,"n":2,"j":{"k": "b", "pad": "' + "p" * 500 + '"}}'})


def test_noblob_and_minimal_images_give_the_whole_row(site):
    site.sql(WIDE)
    site.start(set_rule("t"))
    with site.no_resync():
        site.sql("INSERT INTO t (id, t) VALUES (1, 'keep'); SET binlog_row_image = NOBLOB; UPDATE t SET a = 1")
        expect_never_partial(site)
        site.sql("SET binlog_row_image = MINIMAL; UPDATE t SET h = 2; INSERT INTO t (id) VALUES (2)")
        expect_never_partial(site)


def test_minimal_image_of_a_moved_or_deleted_row(site):
    site.sql(USERS)
    site.start(set_rule("users", value="{email}", prefill=True))
    site.sql("SET binlog_row_image = MINIMAL; UPDATE users SET id = 3 WHERE id = 1; DELETE FROM users WHERE id = 2")
    site.expect_settled({"users:1": None, "users:2": None, "users:3": "a"})


@on("mariadb", "mysql-8.4")
def test_reread_does_not_bring_back_a_deleted_row(site):
    site.sql(WIDE)
    site.start(set_rule("t"))
    site.sql("SET binlog_row_image = MINIMAL; INSERT INTO t (id) VALUES (1), (2); DELETE FROM t WHERE id = 1")
    site.expect_settled(site.selected() | {"t:1": None})


def test_key_column_missing_from_the_image_resyncs(site):
    site.sql(USERS)
    site.start(delete_rule("users", "login:{email}"))
    site.cache.set("login:a", "1")
    with site.resync("users_rule", "image|key"):
        site.sql("SET binlog_row_image = MINIMAL; UPDATE users SET email = 'c' WHERE id = 1")
    site.expect({"login:a": None})
