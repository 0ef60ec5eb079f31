"""Which of the source's hosts is followed, and servers that are not what they announce."""
import pytest

from harness.config import set_rule, source, source_among
from harness.ports import address
from harness.proxy import RewritingProxy
from marks import on_mariadb

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)"
RULE = set_rule("t", value="{v}", prefill=True)


def expect_streaming_from(site, port):
    site.sql("UPDATE t SET v = 2")
    site.expect_settled({"t:1": "2"})
    assert site.daemon.status()["source"]["address"] == address(port)


def aurora_reader(site):
    """Like Aurora's, it has read_only=0, innodb_read_only=1 and no binlog."""
    server = site.new_database(binlog=False)
    server.stop()
    server.options.append("--innodb-read-only")
    server.start()
    return server


@on_mariadb
def test_aurora_reader_before_the_writer(site):
    site.sql(TABLE)
    site.start(RULE, source=source_among(aurora_reader(site).port, site.db.port))
    expect_streaming_from(site, site.db.port)
    checked = site.daemon.command("check")
    assert checked.returncode == 0 and "no binlog" not in checked.stdout + checked.stderr


@on_mariadb
def test_unsuitable_host_does_not_end_the_wait_for_another(site):
    site.sql(TABLE)
    writer = site.proxy_to(site.db)
    writer.close()
    site.configure(RULE, source=source_among(aurora_reader(site).port, writer.port)).launch()
    site.daemon.wait_logged("waiting for another host", "keeps no binlog")
    writer.open()
    site.daemon.wait_ready()
    expect_streaming_from(site, writer.port)


@on_mariadb
@pytest.mark.parametrize("option, standby", [("--binlog-format=MIXED", None), ("--binlog-ignore-db=shop", "shop")])
def test_unsuitable_host_before_its_equal(site, option, standby):
    site.sql(TABLE)
    site.start(RULE, source=source_among(site.new_database(option).port, site.db.port), standby=standby)
    expect_streaming_from(site, site.db.port)
    assert site.daemon.command("check").returncode == site.daemon.verify().returncode == 0


@on_mariadb
def test_binlog_in_a_storage_engine_is_refused(site):
    """Before MariaDB 12.3 there is no such variable, so another that says InnoDB stands in for it."""
    def rewrite(payload, is_reply):
        if is_reply:
            return payload.replace(b"\x16default_storage_engine", b"\x15binlog_storage_engine")
        return payload.replace(b"binlog_storage_engine", b"default_storage_engine")

    site.sql(TABLE)
    proxy = site.new_server(RewritingProxy(site.db.port, rewrite))
    site.expect_refusal(1, "remove binlog_storage_engine", RULE, source=source(proxy.port))


def proxy_with_its_own_version(site, refused_commands=b""):
    """Like ProxySQL, it also answers the usual questions for the version by itself."""
    def rewrite(payload, is_reply):
        if is_reply and payload[:1] == b"\x0a" and payload.endswith(b"_password\0"):
            return b"\x0a5.5.30" + payload[payload.index(b"\0"):]
        if not is_reply and payload.lower() in (b"\x03select @@version", b"\x03select version()"):
            return b"\x03SELECT '5.5.30'"
        if not is_reply and b"stoker" in payload[:12] and payload[0] in refused_commands:
            return b"\x00"  # the server calls this an unknown command
        return payload

    return site.new_server(RewritingProxy(site.db.port, rewrite))


def test_proxy_that_announces_its_own_version(site):
    site.sql(TABLE)
    proxy = proxy_with_its_own_version(site)
    site.start(RULE, source=source(proxy.port))
    expect_streaming_from(site, proxy.port)
    checked = site.daemon.command("check")
    assert checked.returncode == 0 and "fast_forward" in checked.stdout + checked.stderr


@on_mariadb
def test_proxy_that_does_not_know_the_replication_commands(site):
    register_replica = b"\x15"
    site.sql(TABLE)
    site.configure(RULE, source=source(proxy_with_its_own_version(site, register_replica).port)).launch()
    site.daemon.wait_logged("is a proxy", "replication commands")
