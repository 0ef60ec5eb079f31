"""DDL on watched tables."""
import pytest

from harness.config import delete_rule, set_rule
from marks import on_all_servers, on_mariadb, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)"


@pytest.mark.parametrize("statement", [
    "/* job 7 */ truncate`t`",
    "USE mysql; TRUNCATE TABLE shop . t",
    "-- nightly\nTRUNCATE /*!50001 `shop`.`t` */",
    'SET sql_mode = ANSI_QUOTES; TRUNCATE "t"',
], ids=["comment", "qualified", "versioned comment", "ansi quotes"])
def test_truncate(site, statement):
    site.sql(TABLE)
    site.start(set_rule("t", prefill=True))
    with site.resync("t_rule", "truncate"):
        site.sql(statement)
    site.expect({"t:1": None})


def test_table_name_in_the_clients_character_set(site):
    site.sql("CREATE TABLE `café` (id INT PRIMARY KEY); INSERT INTO `café` VALUES (1)")
    site.start(set_rule("café", "t:{id}", name="cafe", prefill=True))
    site.connection.query("SET NAMES latin1")
    site.connection.query("TRUNCATE café".encode("latin1"))
    site.expect_settled({"t:1": None})


def test_partitions_dropped_exchanged_and_truncated(site):
    site.sql("CREATE TABLE spare (id INT PRIMARY KEY); INSERT INTO spare VALUES (12);"
             "CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) "
             "(PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN MAXVALUE)")
    site.start(set_rule("t", value="{id}", prefill=True), set_rule("spare", value="{id}", prefill=True))
    site.sql("INSERT INTO t VALUES (1), (11); ALTER TABLE t DROP PARTITION p0")
    site.expect_settled({"t:1": None, "t:11": "11"})
    site.sql("ALTER TABLE t EXCHANGE PARTITION p1 WITH TABLE spare")
    site.expect_settled({"t:11": None, "t:12": "12", "spare:11": "11", "spare:12": None})
    site.sql("ALTER TABLE t TRUNCATE PARTITION p1")
    site.expect_settled({"t:12": None})


@on_all_servers
def test_added_column_reaches_old_and_new_rows(site):
    site.sql(TABLE)
    site.start(set_rule("t", prefill=True))
    with site.resync("t_rule", "alter"):
        site.sql("ALTER TABLE t ADD w INT DEFAULT 9 FIRST; INSERT INTO t VALUES (8, 2, 2)")
    site.expect({"t:1": '{"w":9,"id":1,"v":1}', "t:2": '{"w":8,"id":2,"v":2}'})
    site.sql("INSERT INTO t VALUES (7, 3, 3)")
    site.expect({"t:3": '{"w":7,"id":3,"v":3}'})


def test_row_written_just_after_ddl_is_set_without_prefill(site):
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.sql("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 2, 2)")
    site.expect_settled({"t:2": '{"id":2,"v":2,"w":2}'})


@on_all_servers
@with_memcached
def test_backlog_is_not_decoded_with_a_later_definition(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    site.start(set_rule("t", prefill=True)).stop()
    site.sql("INSERT INTO t VALUES (1, 100); ALTER TABLE t MODIFY v INT FIRST; INSERT INTO t VALUES (200, 2);"
             "ALTER TABLE t MODIFY id INT FIRST; INSERT INTO t VALUES (3, 300)")
    site.daemon.start()
    site.expect_settled(site.selected() | dict.fromkeys(["t:100", "t:200", "t:300"]))


def test_change_that_the_table_map_does_not_show(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, n TINYINT, e ENUM('a', 'b')); INSERT INTO t VALUES (1, 1, 'a')")
    site.start(set_rule("t", prefill=True))
    site.sql("ALTER TABLE t CHANGE n m TINYINT UNSIGNED, MODIFY e ENUM('b', 'a'); INSERT INTO t VALUES (2, 255, 'a')")
    site.expect_settled({"t:1": '{"id":1,"m":1,"e":"a"}', "t:2": '{"id":2,"m":255,"e":"a"}'})


SWAP = """CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new CHANGE v w INT, ADD x INT DEFAULT 9 AFTER w;
          INSERT INTO _t_new (id, w) SELECT id, v FROM t; INSERT INTO _t_new VALUES (7, 7, 7)"""


@on_all_servers
def test_online_schema_change_swaps_the_table(site):
    site.sql(TABLE)
    site.start(set_rule("t", prefill=True))
    site.sql(SWAP)
    site.expect_settled({"t:1": '{"id":1,"v":1}', "t:7": None})
    with site.resync("t_rule", "rename"):
        site.sql("RENAME /* tool */ TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old; INSERT INTO t VALUES (2, 2, 2)")
    site.expect({"t:1": '{"id":1,"w":1,"x":9}', "t:2": '{"id":2,"w":2,"x":2}', "t:7": '{"id":7,"w":7,"x":7}'})


def test_online_schema_change_with_triggers(site):
    site.sql(TABLE)
    site.start(set_rule("t", prefill=True))
    site.sql(f"{SWAP};"
             "CREATE TRIGGER copy AFTER UPDATE ON t FOR EACH ROW REPLACE _t_new (id, w) VALUES (NEW.id, NEW.v);"
             "UPDATE t SET v = 2")
    site.expect_settled({"t:1": '{"id":1,"v":2}', "t:7": None})
    site.sql("RENAME TABLE t TO _t_old, _t_new TO t; DROP TRIGGER copy; DROP TABLE _t_old")
    site.expect_settled({"t:1": '{"id":1,"w":2,"x":9}'})


def test_rule_that_loses_a_column_fails_loudly_and_others_go_on(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True), set_rule("t", "id:{id}", name="other", value="{id}"))
    site.sql(f"{SWAP}; RENAME TABLE t TO _t_old, _t_new TO t")
    site.daemon.wait_http("/healthz", 503)
    assert "t_rule" in site.daemon.get("/healthz")[1]
    site.daemon.wait_logged("error", "t_rule", r"\bv\b")
    site.sql("INSERT INTO t VALUES (2, 2, 2)")
    site.expect_eventually({"t:1": None, "t:2": None, "id:2": "2"})

    site.sql("ALTER TABLE t CHANGE w v INT")
    site.expect_settled({"t:1": "1", "t:2": "2"})
    site.daemon.wait_http("/healthz", 200)


@with_memcached
def test_rule_that_broke_while_stopped_does_not_stop_the_start(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True)).stop()
    site.sql("ALTER TABLE t DROP v")
    site.daemon.launch()
    site.expect_eventually({"t:1": None})
    site.daemon.wait_status(lambda status: status["rules"][0]["state"] == "broken", "the rule to be shown as broken")


@pytest.mark.parametrize("removal", ["DROP TABLE IF EXISTS absent, t", "RENAME TABLE t TO gone",
                                     "ALTER TABLE t RENAME gone", "DROP DATABASE shop"])
def test_table_that_goes_and_comes_back(site, removal):
    site.sql(TABLE)
    site.start(set_rule("t", prefill=True))
    site.sql(removal)
    site.expect_settled({"t:1": None})
    assert site.daemon.get("/healthz")[0] == 200
    site.sql("CREATE DATABASE IF NOT EXISTS shop; CREATE TABLE shop.t (name CHAR(3), id INT PRIMARY KEY);"
             "INSERT INTO shop.t VALUES ('new', 2)")
    site.expect_settled({"t:1": None, "t:2": '{"name":"new","id":2}'})


@on_mariadb
def test_create_or_replace_with_select(site):
    site.sql(TABLE)
    site.start(set_rule("t", prefill=True))
    site.sql("CREATE OR REPLACE TABLE t (PRIMARY KEY (id)) SELECT 'new' AS name, 2 AS id")
    site.expect_settled({"t:1": None, "t:2": '{"name":"new","id":2}'})


def test_statements_that_change_neither_rows_nor_columns_cost_nothing(site):
    site.sql(f"{TABLE}; CREATE DATABASE other; CREATE TABLE other.t (id INT)")
    site.start(delete_rule("t"))
    site.cache.set("t:1", "filled")
    with site.no_resync():
        site.sql("""ANALYZE TABLE t; CREATE INDEX by_v ON t (v); DROP INDEX by_v ON t; ALTER TABLE t ADD INDEX (v);
                    CREATE TABLE tt (id INT) COMMENT 'not t'; TRUNCATE tt; DROP TABLE tt; FLUSH TABLES;
                    TRUNCATE other.t; CREATE USER visitor; GRANT SELECT ON t TO visitor; DROP USER visitor;
                    USE other; DROP TABLE t""")
    site.expect({"t:1": "filled"})


def test_locked_table_that_has_changed_holds_up_no_other(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE restored (id INT PRIMARY KEY)")
    site.start(set_rule("t", value="x"), set_rule("restored"))
    restorer = site.db.connect()
    restorer.sql("LOCK TABLES restored WRITE; TRUNCATE restored")
    site.sql("INSERT INTO t VALUES (1)")
    site.daemon.timeout = 20  # under the lock's own timeout
    site.expect({"t:1": "x"})


def test_view_that_takes_the_tables_name_breaks_the_rule(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    site.start(set_rule("t"))
    site.sql("RENAME TABLE t TO under")
    site.wait_settled()
    site.sql("CREATE VIEW t AS SELECT * FROM under")
    site.daemon.wait_http("/healthz", 503)
    site.sql("DROP VIEW t")
    site.daemon.wait_ready()
