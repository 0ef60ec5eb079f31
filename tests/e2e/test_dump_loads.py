"""GTIDs that appear on a MySQL server without being in its binlog, as when a dump of another server is loaded."""
import uuid

import pytest

from harness.config import delete_rule, set_rule
from harness.process import run
from harness.waiting import wait_until
from marks import on, on_mysql, with_memcached

pytestmark = with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old'), (2, 'old')"
RULE = set_rule("t", value="{v}", prefill=True)
GAP = "GTIDs that it never sent"


def add_foreign_gtids(site):
    site.sql(f"SET GLOBAL gtid_purged = '+{uuid.uuid4()}:1-99'")


def dump_of_another_server(site):
    """In two parts: up to the line that sets gtid_purged, and the rest."""
    other = site.new_database(gtids=True)
    other.connect().sql("CREATE TABLE t (v TEXT, id INT PRIMARY KEY); INSERT INTO t VALUES ('new', 1), ('new', 3)")
    path = site.directory / "dump.sql"
    run(other.client_command("mysqldump", f"--result-file={path}", "shop"))
    text = path.read_text()
    cut = text.index(";", text.index("GTID_PURGED")) + 1
    return text[:cut], text[cut:]


@on("mysql-5.7", "mysql-8.0", "mysql-9.6")
def test_stock_dump_is_repaired(site):
    site.use_own_database(gtids=True)
    site.sql(TABLE)
    site.start(RULE)
    dump = "".join(dump_of_another_server(site))
    if site.flavor.mysql_version < (8, 0):  # which takes gtid_purged only after a reset
        site.db.reset_binlogs()
    run(site.db.client_command("mysql", "shop"), input=dump.encode())
    site.expect_eventually({"t:1": "new", "t:2": None, "t:3": "new"})
    verified = site.daemon.verify()
    assert verified.returncode == 0 and "caught up" not in verified.stderr


@on_mysql
def test_load_that_reaches_the_table_after_the_first_repair(site):
    site.use_own_database()
    site.sql(TABLE + "; CREATE TABLE busy (id SERIAL)")
    site.start(RULE)
    head, tables = dump_of_another_server(site)
    loader = site.db.connect()
    with site.resync("t_rule", GAP):
        loader.sql(head)
    site.daemon.restart()
    rows = tables.index("INSERT INTO")
    loader.sql(tables[:rows])
    waiting = "SELECT 1 FROM information_schema.processlist WHERE user = 'stoker' AND state LIKE 'Waiting for table%'"
    wait_until(lambda: site.sql(waiting), "the daemon to come upon the empty, locked table")
    loader.sql(tables[rows:tables.rindex(";")])
    site.sql("INSERT INTO busy VALUES ()")
    site.expect_eventually({"t:1": "new", "t:2": None, "t:3": "new"})


@on_mysql
def test_streamed_ddl_is_not_taken_for_a_load(site):
    site.use_own_database()
    site.sql(TABLE + "; CREATE TABLE u (id INT PRIMARY KEY, v INT)")
    site.start(RULE, delete_rule("u"))
    with site.resync("u_rule", GAP):
        add_foreign_gtids(site)
    site.cache.set("u:1", "warm")
    site.sql("CREATE INDEX i ON u (v)")
    site.db.unlogged("DROP TABLE shop.t; CREATE TABLE shop.t (id INT PRIMARY KEY, v TEXT)")
    site.expect_eventually({"t:1": None})  # by a search that has seen u too
    site.expect_settled({"u:1": "warm"})


@on_mysql
def test_load_of_rows_alone_on_a_quiet_server(site):
    site.use_own_database()
    site.sql(TABLE)
    site.start(RULE)
    with site.resync("t_rule", GAP):
        add_foreign_gtids(site)
    site.db.unlogged("REPLACE INTO shop.t VALUES (1, 'new')")
    site.expect_eventually({"t:1": "new", "t:2": "old"})


@on_mysql
@pytest.mark.parametrize("gap", ["load", "purge"])
def test_one_gap_on_a_seeded_server_costs_one_resync(site, gap):
    site.use_own_database()
    add_foreign_gtids(site)
    site.sql(TABLE)
    site.start(RULE).stop()
    site.sql("UPDATE t SET v = 'new' WHERE id = 1")
    if gap == "load":
        site.db.unlogged("UPDATE shop.t SET v = 'new'")
        add_foreign_gtids(site)
    else:
        site.sql("UPDATE t SET v = 'new'")
        site.db.purge_binlogs()
    site.daemon.start()
    site.sql("INSERT INTO t VALUES (3, 'new')")
    site.expect_settled({"t:1": "new", "t:2": "new", "t:3": "new"})
    assert len(site.daemon.logged("resync of", "gap")) == 1
    site.daemon.restart()
    site.sql("UPDATE t SET v = 'newer'")
    site.expect_settled({"t:1": "newer"})
    assert site.daemon.resyncs() == {"t_rule": 0}
