"""What happens past the limits of docs/limits.md. The embedded store's are in test_store_limits.py."""
import pathlib
import re
import socket

import pytest

from harness.config import query_rule, set_rule, watch
from harness.ports import HOST
from marks import on_mariadb, on_mysql, with_both_caches

MB = 1 << 20
WIDE = "(id INT PRIMARY KEY, v TEXT, a LONGBLOB, b LONGBLOB, c LONGBLOB) ENGINE = MyISAM"
THIRD = f"REPEAT('x', {86 * MB})"
HUGE_ROW = f"(1, 'huge', {THIRD}, {THIRD}, {THIRD})"


def peak_memory(daemon):
    return int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) * 1024


def start_with_two_tables(site):
    site.sql(f"CREATE TABLE t {WIDE}; CREATE TABLE other (id INT PRIMARY KEY, v TEXT)")
    site.start(set_rule("t", value="{v}", prefill=True), set_rule("other", value="{v}"))
    site.cache.set_many({"t:1": "stale"})


def expect_only_its_table_resynced(site):
    others = site.daemon.resyncs()["other_rule"]
    with site.resync("t_rule", "over 256 MB"):
        site.sql(f"INSERT INTO t VALUES {HUGE_ROW}; INSERT INTO other VALUES (1, 'next')")
    site.expect_now({"t:1": "huge", "other:1": "next"})
    assert site.daemon.resyncs()["other_rule"] == others
    assert len(site.daemon.logged("streaming from")) == 1


@on_mariadb
def test_event_over_256_mb_resyncs_its_table(site):
    start_with_two_tables(site)
    expect_only_its_table_resynced(site)


@on_mariadb
def test_event_that_unpacks_to_over_256_mb_is_not_unpacked(site):
    site.set_global("log_bin_compress", 1)
    start_with_two_tables(site)
    before = peak_memory(site.daemon)
    expect_only_its_table_resynced(site)
    assert peak_memory(site.daemon) < before + 64 * MB


@on_mariadb
@with_both_caches
def test_value_that_the_cache_cannot_take_leaves_no_old_one(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT); INSERT INTO t VALUES (1, 'old'), (2, 'old')")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.sql(f"UPDATE t SET v = IF(id = 1, REPEAT('x', {2 * MB}), 'next')")
    site.expect_settled({"t:1": None, "t:2": "next"})


@on_mariadb
def test_query_result_over_16_mb_deletes_the_key(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    site.insert("t", ((row_id, 1) for row_id in range(1, 21)))
    site.start(query_rule("q", "SELECT REPEAT('x', n) FROM shop.t", watch("t"), prefill=True))
    assert site.cache.get("q")
    site.sql(f"UPDATE t SET n = {MB}")
    site.daemon.wait_logged("over 16 MB")
    site.expect_eventually({"q": None})
    site.sql("UPDATE t SET n = 1")


@on_mysql
def test_json_as_deep_as_the_server_allows(site):
    document = "[" * 100 + "]" * 100
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v JSON)")
    site.start(set_rule("t", value="{v}"))
    site.sql("INSERT INTO t VALUES (1, %s)", [document])
    site.expect({"t:1": document})


@pytest.mark.parametrize("request_start, status", [
    (b"GET /" + b"x" * 17000, b"400"),
    (b"GET /healthz HTTP/1.1\r\n" + b"Name: value\r\n" * 1700, b"400"),
    (b"POST /healthz HTTP/1.1\r\nContent-Length: 9000000000\r\nExpect: 100-continue\r\n\r\n", b"413|405|501")],
    ids=["path", "headers", "body"])
def test_admin_refuses_a_large_request_before_its_end(site_without_database, request_start, status):
    daemon = site_without_database.start(source=None)
    with socket.create_connection((HOST, daemon.admin_port), timeout=5) as client:
        client.sendall(request_start)
        assert re.match(rb"HTTP/\d\.\d (%s) " % status, client.recv(100))
    assert daemon.get("/healthz")[0] == 200
