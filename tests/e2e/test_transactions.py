"""Only committed rows reach a cache: rollbacks, savepoints, XA and large transactions."""
import pytest

from harness.config import delete_rule, set_rule
from marks import on, on_all_servers, on_mariadb, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)"
MYISAM = "CREATE TABLE journal (note INT) ENGINE = MyISAM"


def prepare(connection, xid, statements):
    connection.sql(f"XA START {xid}; {statements}; XA END {xid}; XA PREPARE {xid}")


def test_rollback_and_savepoint(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True))
    with site.no_resync():
        site.sql("BEGIN; UPDATE t SET v = 1; ROLLBACK;"
                 "BEGIN; INSERT INTO t VALUES (2, 2); SAVEPOINT s; INSERT INTO t VALUES (3, 3); ROLLBACK TO s; COMMIT")
        site.expect({"t:1": "0", "t:2": "2", "t:3": None})


@on("mariadb", "mysql-8.0")
def test_logged_rollback_to_a_savepoint(site):
    site.sql(f"{TABLE}; {MYISAM}")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.sql("""BEGIN; INSERT INTO t VALUES (2, 2);
                SAVEPOINT `outer one`; UPDATE t SET v = 1; INSERT INTO journal VALUES (1);
                SAVEPOINT nested; INSERT INTO t VALUES (3, 3); ROLLBACK TO `OUTER ONE`;
                INSERT INTO t VALUES (4, 4); SAVEPOINT again; INSERT INTO t VALUES (5, 5);
                SAVEPOINT again; INSERT INTO t VALUES (6, 6); INSERT INTO journal VALUES (2); ROLLBACK TO again;
                COMMIT""")
    expected = {"t:1": "0", "t:2": "2", "t:3": None, "t:4": "4", "t:5": "5", "t:6": None}
    site.expect(expected)
    site.expect_settled(expected)


@on_mariadb
def test_savepoints_whose_names_differ_by_an_accent(site):
    """MariaDB 10.11 takes the two for one savepoint, and 11.8 does not."""
    site.sql(f"{TABLE}; {MYISAM}")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.sql("BEGIN; INSERT INTO journal VALUES (1); INSERT INTO t VALUES (2, 2); SAVEPOINT e; UPDATE t SET v = 1;"
             "SAVEPOINT `é`; UPDATE t SET v = 3; INSERT INTO journal VALUES (2); ROLLBACK TO e; COMMIT")
    assert site.sql("SELECT v FROM t ORDER BY id") in ([(1,), (1,)], [(0,), (2,)])
    site.expect_settled(site.selected())


@on_mariadb
@pytest.mark.parametrize("side_effect", ["INSERT INTO journal VALUES (1)", "CREATE TEMPORARY TABLE scratch (n INT)"])
def test_logged_rollback(site, side_effect):
    site.sql(f"{TABLE}; {MYISAM}")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.sql(f"BEGIN; UPDATE t SET v = 1; INSERT INTO t VALUES (2, 2); {side_effect}; ROLLBACK")
    site.expect({"t:1": "0", "t:2": None})
    site.expect_settled({"t:1": "0", "t:2": None})


@on_all_servers
def test_xa_applies_at_commit_and_never_on_rollback(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True))
    with site.no_resync():
        prepare(site.connection, "'r'", "UPDATE t SET v = 1")
        site.expect({"t:1": "0"})
        site.sql("XA ROLLBACK 'r'")
        site.expect({"t:1": "0"})
        prepare(site.connection, "'c'", "UPDATE t SET v = 2")
        site.expect({"t:1": "0"})
        site.sql("XA COMMIT 'c'")
        site.expect({"t:1": "2"})


@on_all_servers
def test_xa_in_one_phase(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}"))
    site.sql("XA START 'x'; UPDATE t SET v = 1; XA END 'x'; XA COMMIT 'x' ONE PHASE")
    site.expect({"t:1": "1"})


def test_interleaved_xa_transactions_are_told_apart(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}"))
    other = site.db.connect()
    prepare(site.connection, "'ab', 'c', 7", "INSERT INTO t VALUES (2, 2)")
    prepare(other, "'a', 'bc', 7", "INSERT INTO t VALUES (3, 3)")
    site.db.admin.sql("UPDATE shop.t SET v = 1 WHERE id = 1")
    other.sql("XA COMMIT 'a', 'bc', 7")
    site.expect({"t:1": "1", "t:2": None, "t:3": "3"})
    site.sql("XA ROLLBACK 'ab', 'c', 7")
    site.expect_settled({"t:1": "1", "t:2": None, "t:3": "3"})


@on_all_servers
@with_memcached
def test_xa_prepared_before_a_restart(site):
    site.sql(TABLE)
    site.start(delete_rule("t"))
    prepare(site.connection, "'c'", "UPDATE t SET v = 2")
    site.wait_applied()
    site.daemon.restart()
    site.wait_applied()
    site.cache.set("t:1", "0")
    site.sql("XA COMMIT 'c'")
    site.expect_settled({"t:1": None})


def test_xa_prepared_before_the_first_start_resyncs_at_commit(site):
    site.sql(TABLE)
    prepare(site.connection, "'c'", "UPDATE t SET v = 2")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.expect_now({"t:1": "0"})
    with site.resync("t_rule", "XA"):
        site.sql("XA COMMIT 'c'")
    site.expect({"t:1": "2"})


def large_insert(site, first):
    """30 MB of values: more than the daemon holds in memory."""
    site.sql(f"INSERT INTO big SELECT {first} + n, CONCAT(n, REPEAT('x', 10000)) FROM numbers")


@pytest.mark.parametrize("kind", ["plain", "xa"])
@with_memcached
def test_large_transaction_with_a_savepoint(site, kind):
    site.sql(f"CREATE TABLE big (id INT PRIMARY KEY, body TEXT); CREATE TABLE numbers (n INT); {MYISAM}")
    site.insert("numbers", ([number] for number in range(3000)))
    site.start(set_rule("big", value="{body}", prefill=kind == "xa"))  # an XA transaction this large is resynced
    site.sql("BEGIN" if kind == "plain" else "XA START 'x'")
    large_insert(site, 0)
    site.sql("SAVEPOINT s")
    if site.flavor.is_mariadb:
        site.sql("INSERT INTO journal VALUES (1)")  # so that the undone rows are logged
    large_insert(site, 3000)
    site.sql("ROLLBACK TO s; UPDATE big SET body = 'last' WHERE id = 0")
    site.sql("COMMIT" if kind == "plain" else "XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'")
    site.expect_settled({b"big:%d" % row_id: None for row_id in range(6000)} | site.selected())
    assert sum(path.stat().st_size for path in site.daemon.state_dir.iterdir()) < 1 << 20
