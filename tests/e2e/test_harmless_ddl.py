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


def test_burst_among_writes_costs_nothing(site):
    """The daemon is frozen meanwhile, so the first definition that it reads shows every statement."""
    start(site)
    with site.no_resync(), site.daemon.frozen():
        for number, change in enumerate(["ADD a INT", "MODIFY v VARCHAR(300)", "ADD b TEXT", "ADD KEY (n)",
                                         "MODIFY e ENUM('a', 'b', 'c')", "ADD c INT NOT NULL DEFAULT 1"], 2):
            site.sql(f"ALTER TABLE t {change}; INSERT INTO t (id, v, e, n) VALUES ({number}, 'new', 'a', 0)")
    site.expect_now(KEPT | {f"set:{number}": '{"v":"new","e":"a","n":0}' for number in range(2, 8)})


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
], ids=["narrowed", "narrowed and widened", "not null", "after an index", "label", "primary key", "added again",
        "swapped", "moved"])
@pytest.mark.parametrize("daemon_is", ["frozen", "stopped"])
def test_changed_value_is_never_missed(site, statements, daemon_is):
    start(site)
    with site.daemon.frozen() if daemon_is == "frozen" else site.daemon.stopped():
        site.sql(f"SET sql_mode = ''; {statements}")
    site.expect_settled(site.selected(RULES[0]) | {"deleted:1": None})


@on_mariadb
def test_only_the_rules_that_use_a_column_pay_for_it(site):
    site.sql(TABLES)
    everything = set_rule("t", "all:{id}", name="all", prefill=True)
    star = query_rule("star:{id}", "SELECT * FROM t WHERE id = :id", watch("t"), name="star")
    daemon = site.start(everything, star, RULES[0])
    site.sql("ALTER TABLE t ADD a INT DEFAULT 5")
    site.expect_settled(site.selected(everything))
    site.sql("ALTER TABLE t DROP spare")
    site.expect_settled(site.selected(everything))
    assert daemon.resyncs() == {"all": 3, "star": 3, "set": 1}


@on_mariadb
def test_cascade_is_not_missed_when_its_foreign_key_goes_soon_after(site):
    site.sql(f"{TABLES}; {HARMLESS[5]}")
    site.start(*RULES)
    with site.daemon.frozen():
        site.sql("ALTER TABLE t ADD a INT; DELETE FROM p; ALTER TABLE t DROP FOREIGN KEY up")
    site.expect_settled({"set:1": None})


@on_mariadb
def test_added_partition_costs_nothing(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (10))")
    site.start(delete_rule("t"))
    with site.no_resync():
        site.sql("ALTER TABLE t ADD PARTITION (PARTITION b VALUES LESS THAN (20))")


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
        with site.daemon.frozen() if rng.random() < 0.7 else contextlib.nullcontext():
            for step in range(rng.randint(1, 6)):
                try:
                    site.sql(random_statement(rng, burst * 10 + step))
                except pymysql.DatabaseError as error:
                    assert error.args[0] in (1048, 1054, 1060, 1091), error  # a NULL, or a wrong column
        changed = before ^ set(site.sql("SELECT id, v, e, n FROM t"))
        site.expect_settled({f"set:{row}".encode(): None for row in keys} | site.selected(RULES[0]))
        site.expect_now({f"deleted:{row[0]}": None for row in changed})
