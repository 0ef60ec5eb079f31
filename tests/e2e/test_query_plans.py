"""How many rows the server reads for stoker's statements, whatever the shape of a table's key."""
import collections

import pytest

from harness.config import query_rule, set_rule, watch
from marks import on_all_servers, on_mariadb, on_mysql, with_memcached

ROWS = 1200  # three chunks; if each read from the start of the table, that would cost twice the rows
DIGEST = "LEFT(SHA2(n, 256), 32)"

Statement = collections.namedtuple("Statement", "text examined")

# What follows CREATE TABLE, and the columns a and b of row n. Each shape has its own table and rule.
ORDERED = {
    "integer": ("(a INT PRIMARY KEY, b INT, KEY (b))", "n", "n % 7"),
    "text": ("(a VARCHAR(20) PRIMARY KEY, b INT)", "CONCAT('k', n)", "0"),
    "descending": ("(a INT, b INT, PRIMARY KEY (a DESC))", "n", "0"),
    "mixed": ("(a INT, b INT, PRIMARY KEY (a, b DESC))", "n % 2", "n"),
    "nullable": ("(a INT, b INT, UNIQUE (a))", "IF(n % 10, n, NULL)", "0"),
    "enum": ("(a ENUM('z', 'm', 'a'), b INT, PRIMARY KEY (a, b))", "1 + n % 3", "n"),
    "enum_last": ("(a INT, b ENUM('z', 'm', 'a'), PRIMARY KEY (a, b))", "n DIV 3", "1 + n % 3"),
    "bit": ("(a BIT(16) PRIMARY KEY, b INT)", "n", "0"),
    "float": ("(a FLOAT, b FLOAT(7, 2), PRIMARY KEY (a, b))", "(n % 3) / 7", "n / 10"),
    "binary": ("(a VARBINARY(16) PRIMARY KEY, b INT)", f"UNHEX({DIGEST})", "0"),
    "partitioned": ("(a INT PRIMARY KEY, b INT) PARTITION BY HASH (a) PARTITIONS 4", "n", "0"),
    "second_index": ("(a VARCHAR(300), b INT, PRIMARY KEY (a(191)), UNIQUE (b))", DIGEST, "n"),
}
# With no column c, the server would rightly rather read the whole of so small an index.
UNORDERED = {
    "prefix": ("(a VARCHAR(300), b INT, PRIMARY KEY (a(64)))", f"CONCAT({DIGEST}, REPEAT('x', n % 2 * 70))", "0"),
    "shared_prefix": ("(a TEXT, b INT, PRIMARY KEY (a(4), b))", "IF(n % 2, 'maße', 'massiv')", "n"),
    "prefix_partitioned": ("(a VARCHAR(40), b INT, UNIQUE (a(8), b)) PARTITION BY HASH (b) PARTITIONS 3", DIGEST, "n"),
    "set": ("(a SET('z', 'm', 'a'), b INT, c INT, PRIMARY KEY (a, b))", "n % 8", "n"),
    "enum_descending": ("(a ENUM('z', 'm'), b INT, c INT, PRIMARY KEY (a DESC, b))", "1 + n % 2", "n"),
    "memory": ("(a INT PRIMARY KEY, b INT) ENGINE MEMORY", "n", "0"),
}
SHAPES = ORDERED | UNORDERED


def create(site, name, definition, a, b, rows=ROWS):
    site.sql("CREATE TABLE IF NOT EXISTS numbers (n INT PRIMARY KEY)")
    if not site.sql("SELECT 1 FROM numbers LIMIT 1"):
        site.insert("numbers", ((n,) for n in range(rows)))
    site.sql(f"CREATE TABLE `{name}` {definition}; INSERT INTO `{name}` (a, b) SELECT {a}, {b} FROM numbers;"
             f"ANALYZE TABLE `{name}`")


def rule_for(name):
    return set_rule(name, name + ":{a|hex}:{b}", prefill=True)


class StatementLog:
    """The slow query log, set to take every statement."""

    def __init__(self, site):
        self.admin = site.db.admin
        site.set_global("optimizer_switch", "index_condition_pushdown=off")  # which hides the rows that it skips
        site.set_global("log_output", "TABLE")
        site.set_global("long_query_time", 0)
        site.set_global("slow_query_log", 1)
        self.clear()

    def clear(self):
        self.admin.sql("SET sql_log_bin = 0; TRUNCATE mysql.slow_log; SET sql_log_bin = 1")

    def reads_of(self, table):
        rows = self.admin.sql("SELECT CONVERT(sql_text USING latin1), rows_examined FROM mysql.slow_log "
                              "WHERE user_host LIKE 'stoker%%' AND sql_text LIKE %s", [f"%`shop`.`{table}`%"])
        return [Statement(*row) for row in rows if row[0].startswith("SELECT")]


def total(statements):
    return sum(statement.examined for statement in statements)


def too_costly(log, tables, limit):
    """The tables of which no rows were read, or more than the limit."""
    costs = {table: total(log.reads_of(table)) for table in tables}
    return {table: cost for table, cost in costs.items() if not 0 < cost <= limit}


def prefilled_rows(site):
    return [rule["prefill"]["rows"] for rule in site.daemon.status()["rules"]]


def wait_audited(site, keys):
    wanted = site.daemon.status()["audit"]["checked"] + keys
    site.daemon.wait_status(lambda status: status["audit"]["checked"] >= wanted, "some audits")


@on_all_servers
def test_every_shape_of_key_is_read_by_its_index(site):
    for name, shape in SHAPES.items():
        create(site, name, *shape)
    counts = [site.connection.value(f"SELECT COUNT(a) FROM `{name}`") for name in SHAPES]
    log = StatementLog(site)
    site.start(*map(rule_for, SHAPES))
    assert prefilled_rows(site) == counts
    assert site.cache.stat("curr_items") == sum(counts)
    assert not too_costly(log, ORDERED, 1.1 * ROWS)
    assert not too_costly(log, UNORDERED, 2.1 * ROWS)  # the entries, then the rows

    log.clear()
    assert site.daemon.verify("--sample", "10").returncode == 0  # looks up ten keys, and samples as the audit does
    assert not too_costly(log, SHAPES, 50)

    log.clear()
    assert site.daemon.command("check").returncode == 0  # samples rows, and looks up a hundred keys of each rule
    assert not too_costly(log, SHAPES, 250)


@on_all_servers
def test_audit_reads_a_hundred_rows(site):
    names = "integer", "text", "descending", "prefix"
    for name in names:
        create(site, name, *SHAPES[name])
    log = StatementLog(site)
    site.start(*map(rule_for, names), audit_interval="20ms")
    log.clear()
    wait_audited(site, 4 * 100 * len(names))
    for name in names:
        assert 50 < max(statement.examined for statement in log.reads_of(name)) <= 110, name
        assert len({statement.text for statement in log.reads_of(name)}) > 2, "the audit stays in one place"


@on_all_servers
def test_keys_of_a_query_are_listed_once_and_sampled_by_their_index(site):
    create(site, "text", *SHAPES["text"], rows=900)
    log = StatementLog(site)
    site.start(query_rule("q:{a}", "SELECT b FROM shop.text WHERE a = :a",
                          watch("text", lookup="SELECT a FROM shop.text WHERE a = :a"),
                          keys="SELECT a FROM `shop`.`text`", prefill=True))
    assert site.cache.stat("curr_items") == 900
    assert len(log.reads_of("text")) == 1
    log.clear()
    assert site.daemon.verify("--sample", "10").returncode == 0
    assert not too_costly(log, ["text"], 50)


@on_mysql
def test_large_json_needs_no_sort_memory(site):
    names = "prefix", "mixed", "nullable"
    for name in names:
        create(site, name, *SHAPES[name])
        site.sql(f"ALTER TABLE `{name}` ADD j JSON; UPDATE `{name}` SET j = JSON_ARRAY(REPEAT('x', 400000)) "
                 "WHERE a IS NOT NULL LIMIT 1")
    site.start(*(set_rule(name, name + ":{a}:{b}", prefill=True) for name in names))
    site.expect_now(site.selected())


@on_mariadb
def test_table_whose_only_unique_key_cannot_be_searched(site):
    rows = 10000  # two chunks
    create(site, "t", "(a TEXT, b INT, UNIQUE (a))", "n", "0", rows)
    log = StatementLog(site)
    site.start(rule_for("t"))
    assert prefilled_rows(site) == [rows] == [site.cache.stat("curr_items")]
    assert not too_costly(log, ["t"], 3 * rows)  # a count, and a scan for each chunk


@on_mysql
def test_invisible_index_is_not_forced(site):
    create(site, "t", "(a INT, b INT, UNIQUE (a) INVISIBLE)", "n", "0", rows=10)
    site.start(rule_for("t"))
    assert prefilled_rows(site) == [10]


@on_mariadb
@with_memcached
@pytest.mark.parametrize("shape, change", [("mixed", None), ("prefix", None), ("prefix", "ORDER BY a LIMIT 200")])
def test_prefill_resumes_unless_its_list_has_changed(site, shape, change):
    create(site, "t", *SHAPES[shape])
    site.configure(rule_for("t"), prefill_rate=500).launch()
    site.daemon.wait_status(lambda status: status["rules"][0]["prefill"]["rows"] >= 300, "part of the prefill")
    site.daemon.stop()
    if change:
        site.sql(f"DELETE FROM t {change}")
    site.daemon.configure(prefill_rate=0)
    site.daemon.start()
    site.wait_settled()
    rows = site.connection.value("SELECT COUNT(*) FROM t")
    assert site.cache.stat("curr_items") == rows
    assert (prefilled_rows(site) == [rows]) == bool(change)
