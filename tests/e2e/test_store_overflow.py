"""Prefills that do not fit in the embedded store are reported, with a size that holds them."""
import re

from harness.config import embedded_cache, set_rule
from marks import on_mariadb
from store.wire import Connection, set_request

WARNING = r'do not fit in its 4 MB.* memory = "(\d+MB)".* "big_rule" is the largest'


def fill(site, table, rows):
    site.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, body TEXT)")
    site.insert(table, ((n, "x") for n in range(rows)))
    site.sql(f"UPDATE {table} SET body = REPEAT('x', 4000); ANALYZE TABLE {table}")


def store(site, memory):
    return [embedded_cache(site.cache.port, memory=memory)]


def test_rules_that_fit_only_one_at_a_time(site):
    fill(site, "big", 800)
    fill(site, "small", 600)
    daemon = site.configure(set_rule("big", prefill=True), set_rule("small", prefill=True), caches=store(site, "4MB"))
    checked = daemon.command("check")
    assert checked.returncode == 0 and re.search("warning: .*" + WARNING, checked.stdout), checked.stdout
    daemon.start()
    (warning,) = daemon.status()["warnings"]
    assert f"({1400 - site.cache.stat('curr_items')} items were evicted" in warning
    assert daemon.logged("warning", WARNING)
    shown = daemon.command("status")
    assert shown.returncode == 0 and warning in shown.stdout

    daemon.restart(caches=store(site, re.search(WARNING, warning)[1]))
    assert (daemon.status()["warnings"], site.cache.stat("curr_items")) == ([], 1400)
    assert "do not fit" not in daemon.command("check").stdout


@on_mariadb
def test_displacing_unread_items_is_no_overflow_but_losing_to_read_ones_is(site):
    fill(site, "big", 500)
    daemon = site.start(set_rule("big", prefill=True), caches=store(site, "4MB"))
    for count, read, warnings in (900, b"", 0), (500, b"mg other%d q\r\n", 1):
        with Connection(site.cache.port) as client:
            client.ask(b"".join(b"md big:%d q\r\n" % n for n in range(500)))
            for n in range(count):
                client.ask(set_request(b"other%d" % n, b"v" * 4000) + (read and read % n))
        evictions = site.cache.stat("evictions")
        with site.resync("big_rule", ""):
            assert daemon.command("resync", "big_rule").returncode == 0
        assert site.cache.stat("evictions") > evictions
        assert len(daemon.status()["warnings"]) == warnings
