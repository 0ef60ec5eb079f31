"""Connections that log their writes as statements."""
import pytest

from harness.config import delete_rule, set_rule, source
from marks import on_all_servers

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)"
AS_STATEMENTS = "SET binlog_format = STATEMENT"

INDIRECT_WRITES = {
    "view": ("CREATE VIEW w AS SELECT * FROM t; CREATE VIEW ww AS SELECT * FROM w", "UPDATE ww SET v = 2"),
    "trigger": ("CREATE TABLE u (n INT); CREATE TRIGGER bump AFTER INSERT ON u FOR EACH ROW UPDATE t SET v = NEW.n",
                "INSERT INTO u VALUES (2)"),
    "function": ("CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE t SET v = 2; RETURN 0; END",
                 "SELECT bump()"),
    "function in a write": ("CREATE TABLE u (n INT);"
                            "CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE t SET v = 2; RETURN 0; END",
                            "INSERT INTO u VALUES (bump())"),
    "procedure": ("CREATE PROCEDURE bump() UPDATE t SET v = 2", "CALL bump()"),
    "join": ("CREATE TABLE u (n INT); INSERT INTO u VALUES (2)", "USE mysql; UPDATE shop.u, shop.t a SET a.v = n"),
    "variable": ("SET @n = 2", "BEGIN; UPDATE t SET v = @n; COMMIT"),
    "xa": ("DO 0", "XA START 'x'; UPDATE t SET v = 2; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'"),
}


@on_all_servers
def test_statement_write_resyncs_and_says_why(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True))
    with site.resync("t_rule", "statement"):
        site.sql(f"{AS_STATEMENTS}; UPDATE t SET v = 2")
    site.expect({"t:1": "2"})


@pytest.mark.parametrize("route", INDIRECT_WRITES)
def test_indirect_write(site, route):
    setup, write = INDIRECT_WRITES[route]
    site.sql(f"{TABLE}; {setup}")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.sql(f"{AS_STATEMENTS}; {write}")
    site.expect_settled({"t:1": "2"})


def test_load_data(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True))
    path = site.directory / "rows.tsv"
    path.write_text("1\t2\n")
    site.sql(f"{AS_STATEMENTS}; LOAD DATA INFILE '{path}' REPLACE INTO TABLE t")
    site.expect_settled({"t:1": "2"})


def test_heartbeats_cause_no_resync(site):
    site.db.unlogged("CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)")
    site.sql(f"{TABLE}; CREATE TABLE pulse (id INT PRIMARY KEY, at DATETIME(6))")
    site.start(delete_rule("t"), source=source(site.db.port, heartbeat_tables=["shop.pulse"]))
    site.cache.set("t:1", "filled")
    with site.no_resync():
        site.sql(f"""{AS_STATEMENTS}; REPLACE INTO pulse VALUES (1, NOW(6)); UPDATE `shop`.`pulse` SET at = NOW(6);
            INSERT INTO mysql.rds_heartbeat2(id, value) values (1,1700000000000) ON DUPLICATE KEY UPDATE value = 1""")
    site.expect({"t:1": "filled"})


def test_percona_toolkit_causes_no_resync(site):
    site.sql(f"""{TABLE}; CREATE DATABASE percona;
                 CREATE TABLE percona.checksums (db CHAR(64), chunk INT, crc CHAR(40), PRIMARY KEY (db, chunk))""")
    site.start(delete_rule("t"))
    with site.no_resync():
        site.sql(f"""{AS_STATEMENTS}; DELETE FROM `percona`.`checksums` WHERE db = 'shop';
            REPLACE INTO `percona`.`checksums` SELECT 'shop', 1, BIT_XOR(CRC32(v)) FROM `shop`.`t` /*checksum table*/;
            UPDATE `percona`.`checksums` SET crc = '0' WHERE db = 'shop' AND chunk = 1""")
