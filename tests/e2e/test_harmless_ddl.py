"""An ALTER TABLE that changes no cached value costs nothing; one that may change a value still resyncs."""
import contextlib
import os
import random

import pymysql
import pytest

from harness.config import delete_rule, query_rule, set_rule, watch
from marks import on_all_servers, on_mariadb, with_memcached

pytestmark = with_memcached

TABLES = """CREATE TABLE p (id INT PRIMARY KEY, note VARCHAR(9)); INSERT INTO p VALUES (1, '');
            CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), e ENUM('a', 'b'), n INT, p INT, spare INT);
            INSERT INTO t VALUES (1, 'long text', 'b', NULL, 1, 0)"""
RULES = [set_rule("t", "set:{id}", name="set", columns=["v", "e", "n"], prefill=True),
         delete_rule("t", "deleted:{id}", name="deleted"),
         query_rule("query:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), **{"as": "scalar"})]
ENUMS = "'a', 'b'", "'a', 'b', 'c'", "'b', 'a'", "'a'"
KEPT = dict.fromkeys(["set:1", "deleted:1", "query:1"], "untouched")

HARMLESS = [
    "ALTER TABLE t ADD a INT, ADD COLUMN b TEXT AFTER id",
    "ALTER TABLE t MODIFY v VARCHAR(300) COMMENT 'wider, (first)'",
    "ALTER TABLE t CHANGE v v TEXT",
    "ALTER TABLE t MODIFY e ENUM('a', 'b', 'c'), MODIFY n BIGINT",
    "ALTER TABLE t ALTER n SET DEFAULT 5, COMMENT = 'drop v' AUTO_INCREMENT = 50",
    "ALTER TABLE t ADD UNIQUE (n), ADD CONSTRAINT up FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE",
    "ALTER TABLE p ADD x INT FIRST, DROP note",
    "ALTER TABLE t DROP FOREIGN KEY up",
    "ALTER TABLE t ENGINE = InnoDB, FORCE",
]


def start(site):
    site.sql(TABLES)
    site.start(*RULES)
    site.cache.set_many(KEPT)


@on_all_servers
def test_each_costs_nothing(site):
    start(site)
    for number, statement in enumerate(HARMLESS, 2):
        with site.no_resync():
            site.sql(f"{statement}; INSERT INTO t (id, v, e, n) VALUES ({number}, 'new', 'a', {number})")
        site.expect_now(KEPT | {f"set:{number}": f'{{"v":"new","e":"a","n":{number}}}'})


def resyncs_after(site, statements, daemon_is):
    """The first definition that the daemon reads shows every statement. Returns the rules that it resyncs."""
    before = site.daemon.resyncs() if daemon_is == "frozen" else {}
    with getattr(site.daemon, daemon_is)():
        site.sql(statements)
    site.wait_settled()
    return {rule for rule, count in site.daemon.resyncs().items() if count > before.get(rule, 0)}


@pytest.mark.parametrize("daemon_is", ["frozen", "stopped"])
def test_burst_among_writes_costs_nothing(site, daemon_is):
    """Only the delete rule may have cached the column that is dropped."""
    start(site)
    changes = ["ADD a INT FIRST", "MODIFY v VARCHAR(300)", "ADD b TEXT AFTER a, ADD c INT AFTER a", "ADD KEY (n)",
               "DROP spare", "MODIFY e ENUM('a', 'b', 'c')", "MODIFY c INT AFTER id, CHANGE b spare TEXT", "DROP a"]
    burst = "; ".join(f"ALTER TABLE t {change}; INSERT INTO t (id, v) VALUES ({row}, 'new'); UPDATE t SET n = 0 "
                      f"WHERE id = {row}; DELETE FROM t WHERE id = {row - 1} AND id > 5"
                      for row, change in enumerate(changes, 2))
    site.cache.set_many({f"set:{row}": "cached" for row in range(2, 10)})
    assert resyncs_after(site, burst, daemon_is) == {"deleted"}
    stored = {f"set:{row}": None if 5 < row < 9 else '{"v":"new","e":null,"n":0}' for row in range(2, 10)}
    site.expect_now(stored | KEPT | {"deleted:1": None})


@on_mariadb
def test_late_pass_finds_its_keys_after_a_migration_during_a_stop(site):
    site.sql(TABLES)
    daemon = site.start(RULES[1], late_fill_window="1h")
    site.sql("INSERT INTO t (id) VALUES (2)")
    site.wait_settled()
    with daemon.stopped():
        site.sql("ALTER TABLE t ADD a INT FIRST")
        site.cache.set_many({"deleted:1": "cached", "deleted:2": "late"})
        daemon.configure(late_fill_window="1s")
    site.expect_eventually({"deleted:1": "cached", "deleted:2": None})


@on_mariadb
def test_late_pass_finds_its_keys_after_a_restart_that_follows_a_migration(site):
    site.sql(TABLES)
    daemon = site.start(RULES[1], late_fill_window="1h")
    site.sql("INSERT INTO t (id) VALUES (2); ALTER TABLE t ADD a TEXT FIRST; ALTER TABLE t ADD b INT AFTER a")
    site.wait_settled()
    with daemon.stopped():
        site.cache.set_many({"deleted:1": "cached", "deleted:2": "late"})
        daemon.configure(late_fill_window="1s")
    site.expect_eventually({"deleted:2": None})
    site.expect_settled({"deleted:1": "cached"})
    assert not daemon.logged("resync", "late pass")


@on_mariadb
def test_columns_that_move_unlogged_during_a_stop(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    site.start(RULES[1])
    site.cache.set("deleted:1", "cached")
    assert resyncs_after(site, """SET sql_log_bin = 0; ALTER TABLE t MODIFY n INT FIRST; SET sql_log_bin = 1;
                                  INSERT INTO t (id, n) VALUES (1, 2)""", "stopped")
    site.expect_now({"deleted:1": None})


@pytest.mark.parametrize("key", ["t:{id}", "t:{p}"])
def test_ddl_on_a_mere_parent_costs_nothing(site, key):
    site.sql(f"{TABLES}; {HARMLESS[5]}")
    site.start(delete_rule("t", key))
    site.cache.set("t:1", "cached")
    assert not resyncs_after(site, """ALTER TABLE p CONVERT TO CHARACTER SET ascii; UPDATE p SET note = 'a';
                                      ALTER TABLE p ADD x INT FIRST, ORDER BY note; UPDATE p SET x = 5""", "stopped")
    with site.no_resync():
        for statement in ["RENAME TABLE p TO q", "ALTER TABLE q CHANGE id code INT NOT NULL", "ALTER TABLE q RENAME r",
                          "SET foreign_key_checks = 0; TRUNCATE r; SET foreign_key_checks = 1"]:
            site.sql(statement)
            site.wait_applied()
        site.expect_settled({"t:1": "cached"})
        site.sql("INSERT INTO r (code) VALUES (1); DELETE FROM r")
    site.expect_now({"t:1": None})


@on_mariadb
@pytest.mark.parametrize("statements", [
    "DELETE FROM p; ALTER TABLE t DROP FOREIGN KEY up",
    "DELETE FROM p; RENAME TABLE p TO q",
    "RENAME TABLE p TO q; DELETE FROM q; RENAME TABLE q TO p",
    "DELETE FROM p; ALTER TABLE p CHANGE id code INT NOT NULL",
    "DELETE FROM p; SET foreign_key_checks = 0; DROP TABLE p",
], ids=["dropped key", "renamed", "renamed twice", "renamed column", "dropped parent"])
@pytest.mark.parametrize("daemon_is", ["frozen", "stopped"])
def test_cascade_is_not_missed_when_its_foreign_key_changes_soon_after(site, statements, daemon_is):
    site.sql(f"{TABLES}; {HARMLESS[5]}")
    site.start(RULES[0])
    resyncs_after(site, f"ALTER TABLE t ADD a INT; {statements}", daemon_is)
    site.expect_now({"set:1": None})


@pytest.mark.parametrize("statements", [
    "ALTER TABLE t MODIFY v VARCHAR(4)",
    "ALTER TABLE t MODIFY v VARCHAR(4); ALTER TABLE t MODIFY v VARCHAR(9)",
    "ALTER TABLE t MODIFY n INT NOT NULL",
    "CREATE INDEX i ON t (spare); ALTER TABLE t MODIFY n INT NOT NULL",
    "ALTER TABLE t ADD a INT; ALTER TABLE t MODIFY e ENUM('a')",
    "ALTER TABLE t DROP PRIMARY KEY, ADD UNIQUE (id), ADD PRIMARY KEY (id, n)",
    "ALTER TABLE t DROP v, ADD v VARCHAR(9) AFTER id",
    "ALTER TABLE t CHANGE n spare INT, CHANGE spare n INT",
    "ALTER TABLE t ADD a INT; UPDATE t SET n = 7; ALTER TABLE t ADD b INT FIRST, DROP a",
    "ALTER TABLE t ADD KEY (n), MODIFY n INT AUTO_INCREMENT; ALTER TABLE t MODIFY n INT",
], ids=["narrowed", "narrowed and widened", "not null", "after an index", "label", "primary key", "added again",
        "swapped", "moved", "numbered"])
@pytest.mark.parametrize("daemon_is", ["frozen", "stopped"])
def test_changed_value_is_never_missed(site, statements, daemon_is):
    start(site)
    resyncs_after(site, f"SET sql_mode = ''; {statements}", daemon_is)
    site.expect_now(site.selected(RULES[0]) | {"deleted:1": None})


@on_mariadb
@pytest.mark.parametrize("daemon_is", ["frozen", "stopped"])
def test_only_the_rules_that_use_a_column_pay_for_it(site, daemon_is):
    site.sql(TABLES)
    everything = set_rule("t", "all:{id}", name="all", prefill=True)
    star = query_rule("star:{id}", "SELECT * FROM t WHERE id = :id", watch("t"), name="star")
    objects = query_rule("object:{id}", "SELECT * FROM t WHERE id = :id", name="objects", action="delete",
                         database="shop")
    site.start(everything, star, objects, RULES[0], RULES[2])
    for change in "ADD a INT DEFAULT 5", "DROP spare":
        assert resyncs_after(site, f"ALTER TABLE t {change}", daemon_is) == {"all", "star", "objects"}
        site.expect_now(site.selected(everything))


@on_mariadb
def test_tenants_share_a_definition_in_the_checkpoint(site):
    tenants = [f"tenant_{number}" for number in range(3)]
    for tenant in tenants:
        site.sql(f"CREATE DATABASE {tenant}; USE {tenant}; {TABLES}; {HARMLESS[5]}")
    daemon = site.start(*[delete_rule(f"{tenant}.t", f"{tenant}:{{id}}", name=tenant) for tenant in tenants])
    migration = "; ".join(f"ALTER TABLE {tenant}.t ADD a INT FIRST" for tenant in tenants)
    assert not resyncs_after(site, migration, "stopped")
    daemon.stop()
    assert (daemon.state_dir / "checkpoint").read_text().count("\ndefinition ") == 2


@on_mariadb
def test_added_partition_costs_nothing(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (10))")
    site.start(delete_rule("t"))
    with site.no_resync():
        site.sql("ALTER TABLE t ADD PARTITION (PARTITION b VALUES LESS THAN MAXVALUE)")
        site.sql("""ALTER TABLE t REORGANIZE PARTITION b INTO
                    (PARTITION b VALUES LESS THAN (20), PARTITION c VALUES LESS THAN MAXVALUE);
                    ALTER TABLE t REBUILD PARTITION a, b""")


@on_mariadb
@pytest.mark.parametrize("query, change", [
    ("SELECT a FROM t WHERE id = :id LIMIT 1", "DROP PRIMARY KEY, ADD PRIMARY KEY (id, b, a)"),
    ("SELECT DEFAULT(b) FROM t WHERE id = :id LIMIT 1", "ALTER b SET DEFAULT 2"),
], ids=["order", "default"])
def test_query_that_depends_on_the_definition_itself(site, query, change):
    site.sql("CREATE TABLE t (id INT, a INT, b INT DEFAULT 1, PRIMARY KEY (id, a, b))")
    site.start(query_rule("query:{id}", query, watch("t"), **{"as": "scalar"}))
    site.sql("INSERT INTO t VALUES (1, 1, 2), (1, 2, 1)")
    site.expect_settled({"query:1": "1"})
    with site.resync("query", "ALTER"):
        site.sql(f"ALTER TABLE t {change}")
    site.expect_eventually({"query:1": "2"})


@on_mariadb
@pytest.mark.parametrize("key", ["t:{id}", "t:{p}"])
def test_parents_rows_that_lack_a_column_which_a_later_foreign_key_needs(site, key):
    site.sql(f"{TABLES}; {HARMLESS[5]}")
    site.start(delete_rule("t", key))
    site.cache.set("t:1", "cached")
    with site.daemon.frozen():
        site.sql("""ALTER TABLE p ADD x INT; UPDATE p SET x = 1; ALTER TABLE t COMMENT 'x'; UPDATE p SET x = 2;
                    DELETE FROM p; ALTER TABLE p ADD code INT, ADD UNIQUE (id, code);
                    ALTER TABLE t ADD FOREIGN KEY (p, spare) REFERENCES p (id, code) ON UPDATE CASCADE""")
    site.expect_settled({"t:1": None})


def random_statement(rng, number):
    spare, place = rng.choice("xyz"), rng.choice(["", "", "", "FIRST", "AFTER id"])
    row = rng.randint(1, 8)
    return rng.choice([
        f"ALTER TABLE t ADD {spare} INT DEFAULT {number} {place}",
        f"ALTER TABLE t DROP {spare}",
        f"ALTER TABLE t MODIFY {spare} INT {place}",
        f"ALTER TABLE t DROP {spare}, ADD {rng.choice('xyz')} INT DEFAULT {number} {place}",
        f"ALTER TABLE t MODIFY v VARCHAR({rng.choice([2, 9, 9, 20, 300])})",
        f"ALTER TABLE t MODIFY n {rng.choice(['INT', 'INT', 'BIGINT', 'TINYINT', 'INT NOT NULL'])}",
        f"ALTER TABLE t MODIFY e ENUM({rng.choice(ENUMS)})",
        f"ALTER TABLE t COMMENT '{number}'",
        f"CREATE INDEX i{number} ON t (id)",
        *[f"REPLACE INTO t (id, v, e, n) VALUES ({row}, 'v{number}', 'b', {rng.choice(['NULL', number * 99])})",
          f"UPDATE t SET v = 'u{number}' WHERE id = {row}", f"DELETE FROM t WHERE id = {row}"] * 2])


@pytest.mark.parametrize("seed", range(int(os.environ.get("STOKER_TEST_DDL_SEEDS", 2))))
def test_random_bursts_leave_no_wrong_key(site, seed):
    rng = random.Random(f"{site.flavor.name} {seed}")
    site.sql(f"{TABLES}; INSERT INTO t (id) VALUES (9); SET sql_mode = ''")
    site.start(*RULES)
    keys = range(1, 10)
    for burst in range(8):
        before = set(site.sql("SELECT id, v, e, n FROM t"))
        site.cache.set_many({f"deleted:{row}": "cached" for row in keys})
        with rng.choice([site.daemon.frozen] * 4 + [site.daemon.stopped, contextlib.nullcontext])():
            for step in range(rng.randint(1, 6)):
                try:
                    site.sql(random_statement(rng, burst * 10 + step))
                except pymysql.DatabaseError as error:
                    assert error.args[0] in (1048, 1054, 1060, 1091), error  # a NULL, or a wrong column
        changed = before ^ set(site.sql("SELECT id, v, e, n FROM t"))
        site.expect_settled({f"set:{row}".encode(): None for row in keys} | site.selected(RULES[0]))
        site.expect_now({f"deleted:{row[0]}": None for row in changed})
