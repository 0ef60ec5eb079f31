"""Keys made of generated columns, which MariaDB 11.8 leaves out of the row images of an UPDATE or a DELETE."""
import pytest

from harness.commands import Tail
from harness.config import delete_rule, query_rule, set_rule, watch
from marks import on_mariadb, with_memcached, with_redis

pytestmark = on_mariadb

USERS = """CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(20), visits INT DEFAULT 0,
                               login VARCHAR(20) AS (LOWER(email)) STORED UNIQUE);
           INSERT INTO users (id, email) VALUES (1, 'Ada'), (2, 'Bob'), (3, 'Cy')"""
MOVE_AND_DELETE = "UPDATE users SET email = 'Eve' WHERE id = 1; DELETE FROM users WHERE id = 2"


def test_only_the_keys_of_the_changed_rows_are_deleted(site):
    """Each generated column has its result converted in another way, or reads another kind of column."""
    columns = {
        "rounded": "INT AS (price * 1.5)", "padded": "DECIMAL(8,3) AS (price)", "cut": "CHAR(2) AS (name)",
        "place": "INT(5) ZEROFILL AS (size + 0)", "label": "ENUM('x','y','z') AS (size + 1)",
        "chained": r"VARCHAR(40) AS (CONCAT(cut, '''`\\', rounded))", "digest": "CHAR(32) AS (MD5(name))",
        "day": "DATE AS (seen)", "field": "VARCHAR(9) AS (JSON_VALUE(`a doc`, '$.k'))", "bits": "BIT(8) AS (b | 1)",
        "widened": "VARCHAR(30) AS (ratio * 2)", "alike": "INT AS (name = 'EMILE')",
        "gap": "INT AS (IFNULL(n, -1))"}
    site.sql("SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(5,2), size ENUM('s','m'), b BIT(8), "
             "name VARCHAR(9) CHARSET latin1, seen DATETIME, `a doc` JSON, ratio FLOAT, n INT, "
             + ", ".join(f"{name} {definition}" for name, definition in columns.items()) + ");"
             "INSERT INTO t (id, price, size, b, name, seen, `a doc`, ratio, n) VALUES"
             """(1, 1.25, 's', 2, 'Émile', '2020-01-02 03:04:05', '{"k":"it''s"}', 0.1, NULL),"""
             """(2, 7.00, 'm', 4, 'Zoë', '2021-01-02 03:04:05', '{"k":2}', 2.5, 4)""")
    site.start(*(delete_rule("t", f"{name}:{{{name}}}", name=name) for name in columns))

    def keys_of(row_id):
        selected = ", ".join(f"{name} + 0" if name in ("place", "bits") else name for name in columns)
        values = site.sql(f"SELECT {selected} FROM t WHERE id = {row_id}")[0]
        return [f"{name}:{value}" for name, value in zip(columns, values)]

    first, second = keys_of(1), keys_of(2)
    with site.no_resync():
        for statement in "UPDATE t SET id = 3 WHERE id = 1", "DELETE FROM t WHERE id = 3":
            site.cache.set_many(dict.fromkeys(first + second, "cached"))
            site.sql(statement)
            site.expect_settled(dict.fromkeys(first) | dict.fromkeys(second, "cached"))


def test_a_storing_rule_moves_its_key(site):
    site.sql(USERS)
    site.start(set_rule("users", "login:{login}", value="{id}", prefill=True))
    with site.no_resync():
        site.sql(MOVE_AND_DELETE)
        site.expect_settled({"login:ada": None, "login:eve": "1", "login:bob": None, "login:cy": "3"})
        site.sql("UPDATE users SET email = 'Dee' WHERE id = 3; INSERT INTO users (id, email) VALUES (4, 'CY')")
        site.expect_settled({"login:dee": "3", "login:cy": "4"})


@with_memcached
def test_the_second_pass_of_an_insert_does_not_bring_back_a_deleted_row(site):
    site.sql(USERS)
    site.start(set_rule("users", "login:{login}", value="{id}"), fill_window="1s")
    site.sql("INSERT INTO users (id, email) VALUES (4, 'Dee')")
    site.expect({"login:dee": "4"})
    site.sql("DELETE FROM users WHERE id = 4")
    site.expect({"login:dee": None})
    sets = site.cache.stat("cmd_set")
    site.expect_settled({"login:dee": None})
    assert site.cache.stat("cmd_set") == sets


def test_an_update_of_another_column_leaves_the_key(site):
    site.sql(USERS)
    site.start(delete_rule("users", "login:{login}", ignore=["visits"]))
    site.cache.set("login:ada", "cached")
    site.sql("UPDATE users SET visits = visits + 1")
    site.expect_settled({"login:ada": "cached"})


@with_redis
def test_a_member_moves_to_another_set(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT, tens INT AS (n DIV 10) STORED, KEY (tens));"
             "INSERT INTO t (id, n) VALUES (1, 11), (2, 12), (3, 21), (4, 22)")
    site.start({"name": "tens", "table": "shop.t", "key": "tens:{tens}", "action": "set", "member": "{id}",
                "prefill": True})
    with site.no_resync():
        site.sql("UPDATE t SET n = 25 WHERE id = 1; DELETE FROM t WHERE id = 4")
    redis = site.cache.redis
    assert [redis.smembers(key) for key in ("tens:1", "tens:2")] == [{b"2"}, {b"1", b"3"}]


@pytest.mark.parametrize("lookup", [None, "SELECT CAST(:login AS CHAR) AS login"], ids=["bound", "lookup"])
def test_a_query_runs_for_the_old_key_and_the_new(site, lookup):
    site.sql(USERS)
    site.start(query_rule("n:{login}", "SELECT COUNT(*) FROM users WHERE login = :login", watch("users", lookup),
                          prefill=True, keys="SELECT login FROM users", **{"as": "scalar"}))
    with site.no_resync():
        site.sql(MOVE_AND_DELETE)
        site.expect_settled({"n:ada": "0", "n:eve": "1", "n:bob": "0", "n:cy": "1"})


def test_tail_shows_the_change(site):
    site.sql(USERS)
    with Tail(site.configure(delete_rule("users", "login:{login}")).config_path, "--values", "--count", 1) as lines:
        site.sql("DELETE FROM users WHERE id = 2")
        line = lines.read()
        assert (line["op"], line.get("key")) in [("delete", "login:bob"), ("lookup", None)]


@pytest.mark.parametrize("definition, key", [("CONCAT('😀', n)", "t:😀1"), ("HOUR(at)", "t:5")], ids=["emoji", "zone"])
def test_a_key_that_cannot_be_computed_is_not_left_stale(site, definition, key):
    site.sql(f"CREATE TABLE t (n INT PRIMARY KEY, at TIMESTAMP, v VARCHAR(9) AS ({definition}));"
             "SET time_zone = '+02:00'; INSERT INTO t (n, at) VALUES (1, '2020-01-01 05:00')")
    site.start(delete_rule("t", "t:{v}"))
    site.cache.set(key, "cached")
    site.sql("DELETE FROM t")
    site.wait_applied()
    site.expect_eventually({key: None})
    assert not site.daemon.logged("FULL")


def test_a_minimal_image_without_the_source_column_gets_the_advice(site):
    site.sql(USERS)
    site.start(delete_rule("users", "login:{login}"))
    site.cache.set("login:bob", "cached")
    with site.resync("users_rule", "binlog_row_image=FULL"):
        site.sql("SET binlog_row_image = MINIMAL; DELETE FROM users WHERE id = 2")
    site.expect({"login:bob": None})
