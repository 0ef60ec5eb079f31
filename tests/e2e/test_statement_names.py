"""A statement is read as the server read it: in the client's character set, however it spells its names."""
import contextlib

import pytest

from harness.config import set_rule
from marks import on, on_mariadb

SERVERS = on("mariadb", "mysql-5.7", "mysql-8.4")
# A client's character set, Python's name for it, and a watched and an unwatched name. Some end in a backtick's or a
# backslash's byte.
CLIENTS = [("utf8mb4", "utf-8", "用户", "日志"), ("gbk", "gbk", "用乣", "日乗"), ("sjis", "shift_jis", "表", "ソ"),
           ("latin1", "cp1252", "été", "hôtel"), ("koi8r", "koi8_r", "люди", "лог")]


@contextlib.contextmanager
def client(site, charset, codec):
    with site.db.connect() as connection:
        connection.sql(f"SET NAMES {charset}")
        yield lambda *statements: [connection.query(each.encode(codec)) for each in statements]


@SERVERS
def test_only_the_named_table_is_resynced(site):
    for _, _, watched, other in CLIENTS:
        site.sql(f"CREATE TABLE {watched} (id INT PRIMARY KEY); INSERT INTO {watched} VALUES (1);"
                 f"CREATE TABLE {other} (id INT)")
    site.start(*[set_rule(watched, charset + ":{id}", name=charset, value="{id}", prefill=True)
                 for charset, _, watched, _ in CLIENTS])
    with site.no_resync():
        for charset, codec, _, other in CLIENTS:
            with client(site, charset, codec) as run:
                run(f"TRUNCATE {other}", f"CREATE TABLE {charset}_copy (id INT COMMENT '{other}')",
                    f"CREATE TABLE {other}2 SELECT * FROM {other}", f"DROP TABLE {other}")
    for charset, codec, watched, _ in CLIENTS:
        before = site.daemon.resyncs()
        with site.resync(charset, "TRUNCATE"), client(site, charset, codec) as run:
            run(f"TRUNCATE {watched}")
        site.expect({f"{charset}:1": None})
        assert [name for name, count in site.daemon.resyncs().items() if count != before[name]] == [charset]


@SERVERS
def test_statement_that_the_server_composes_in_utf8(site):
    site.sql("CREATE TABLE seed (id INT PRIMARY KEY); INSERT INTO seed VALUES (1)")
    site.start(set_rule("p_{n}", "p:{n|hex}:{id}", value="{id}", prefill=True))
    with client(site, "gbk", "gbk") as run:
        run("CREATE TABLE p_用户表 (PRIMARY KEY (id)) SELECT * FROM seed WHERE id = 0")
    assert [rule["key"] for rule in site.wait_settled()["rules"]] == ["p:%s:{id}" % "用户表".encode().hex()]


@on_mariadb
@pytest.mark.parametrize("mode, other, watched", [
    ("MSSQL", "[other]", "[shop].[t]"), ("ANSI_QUOTES", '"other"', '"t"')])
def test_quotes_of_other_modes(site, mode, other, watched):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE other LIKE t")
    site.start(set_rule("t", value="{id}", prefill=True))
    site.sql(f"SET sql_mode = {mode}")
    with site.no_resync():
        site.sql(f"TRUNCATE {other}")
    with site.resync("t_rule", "TRUNCATE"):
        site.sql(f"TRUNCATE {watched}")


@on_mariadb
def test_capitals_beyond_ascii_on_a_server_that_ignores_case(site):
    site.use_own_database("--lower-case-table-names=1")
    site.sql("CREATE TABLE été (id INT PRIMARY KEY); INSERT INTO été VALUES (1); CREATE TABLE ôté LIKE été")
    site.start(set_rule("été", "t:{id}", name="t", value="{id}", prefill=True))
    with site.no_resync():
        site.sql("TRUNCATE ÔTÉ")
    with site.resync("t", "TRUNCATE"):
        site.sql("TRUNCATE SHOP.ÉTÉ")
