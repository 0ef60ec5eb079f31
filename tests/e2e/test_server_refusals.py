"""A server or an account that cannot keep the promise is refused, with the setting or grant to change."""
import pytest

from harness.config import set_rule, source
from harness.database import GRANTS
from marks import on_all_servers

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"


@on_all_servers
@pytest.mark.parametrize("binlog_format", ["STATEMENT", "MIXED"])
def test_binlog_not_in_row_format(site, binlog_format):
    site.sql(TABLE)
    site.set_global("binlog_format", binlog_format)
    site.expect_refusal(1, "binlog.format.*ROW", set_rule("t"))


def test_binlog_switched_off(site):
    site.use_own_database(binlog=False)
    site.sql(TABLE)
    site.expect_refusal(1, "log.bin", set_rule("t"))


@pytest.mark.parametrize("option, value", [("binlog-ignore-db", "shop"), ("binlog-do-db", "other")])
def test_binlog_filter_leaves_out_a_watched_schema(site, option, value):
    site.use_own_database(f"--{option}={value}")
    site.sql(TABLE)
    site.expect_refusal(1, option.replace("-", "."), set_rule("t"))


def test_binlog_filter_that_keeps_the_watched_schema_is_fine(site):
    site.use_own_database("--binlog-do-db=other", "--binlog-do-db=shop")
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, 1)")
    site.expect({"t:1": '{"id":1,"v":1}'})


def test_replica_that_does_not_log_its_updates(site):
    site.sql(TABLE)
    replication = site.new_replica("--log-slave-updates=OFF")
    site.sql("INSERT INTO t VALUES (1, 1)")
    replication.catch_up()
    site.expect_refusal(1, "log.(slave|replica).updates", set_rule("t"), source=source(replication.replica.port))


def test_wrong_password(site):
    site.sql(TABLE)
    site.expect_refusal(1, "password", set_rule("t"), source=source(site.db.port, password="not-the-secret"))
    assert "not-the-secret" not in site.daemon.log


@pytest.mark.parametrize("missing", ["SELECT", "REPLICATION SLAVE", "REPLICATION CLIENT"])
def test_missing_grant(site, missing):
    site.sql(TABLE)
    site.db.create_user("limited", [grant for grant in GRANTS if grant != missing])
    site.expect_refusal(1, f"GRANT.*{missing}", set_rule("t"), source=source(site.db.port, user="limited"))


def test_grant_on_some_columns_only(site):
    site.sql(TABLE)
    site.db.create_user("limited", [grant for grant in GRANTS if grant != "SELECT"])
    site.db.unlogged("GRANT SELECT (id) ON shop.t TO limited")
    site.expect_refusal(1, "GRANT.*SELECT", set_rule("t"), source=source(site.db.port, user="limited"))


def test_binlog_filter_leaves_out_a_parent_that_cascades(site):
    site.use_own_database("--binlog-do-db=shop")
    site.sql("CREATE DATABASE other; CREATE TABLE other.parent (id INT PRIMARY KEY);"
             "CREATE TABLE t (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES other.parent (id) ON DELETE CASCADE)")
    site.expect_refusal(1, "binlog_do_db=other", set_rule("t"))


@pytest.mark.parametrize("option, passes", [
    ("replicate-do-db=other", False), ("replicate-ignore-table=shop.t", False),
    ("replicate-wild-do-table=shop.u%", False), ("replicate-wild-do-table=sh_p.%", True)])
def test_replication_filter(site, option, passes):
    site.sql(TABLE)
    replication = site.new_replica(f"--{option}")
    site.sql("INSERT INTO t VALUES (1, 1)")
    replication.catch_up()
    settings = {"source": source(replication.replica.port)}
    if passes:
        site.start(set_rule("t", value="{v}", prefill=True), **settings)
        site.expect_now({"t:1": "1"})
    else:
        site.expect_refusal(1, option.partition("=")[0].replace("-", "_"), set_rule("t"), **settings)
