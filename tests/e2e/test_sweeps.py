"""Sweeps that share a listing, or have to wait for one."""
import functools
import socket

import pytest

from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache, set_rule
from harness.ports import HOST
from harness.proxy import Link, Proxy
from harness.waiting import wait_until
from marks import on_all_servers, on_mariadb


@on_all_servers
def test_rule_whose_select_fails_holds_up_a_shared_sweep_only_once(site):
    def blocked():
        return site.db.admin.sql("SELECT id FROM information_schema.processlist "
                                 "WHERE user = 'stoker' AND state LIKE 'Waiting for table%'")

    site.sql("""CREATE TABLE a (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1, 1);
                CREATE TABLE b (id INT PRIMARY KEY, v INT); INSERT INTO b VALUES (1, 2)""")
    site.start(set_rule("a", value="{v}"), set_rule("b", value="{v}"))
    site.cache.set_many({"a:1": "stale", "b:1": "stale"})
    with site.db.connect() as locker:
        locker.sql("LOCK TABLES a WRITE")
        assert site.daemon.command("resync", "--no-wait").returncode == 0
        wait_until(blocked, "the sweep's SELECT")
        site.db.kill_connection(blocked()[0][0])
        site.expect_eventually({"a:1": "stale", "b:1": "2"})
    site.expect_eventually({"a:1": "1"})


class WatchedLink(Link):
    def __init__(self, refusals, *arguments):
        self.refusals = refusals
        super().__init__(*arguments)

    def _receive(self, source, is_reply):
        data = super()._receive(source, is_reply)
        if data.startswith(b"BUSY"):
            self.refusals.append(data)
        return data


class WatchingProxy(Proxy):
    """Notes each time that memcached answers BUSY."""

    def __init__(self, target_port):
        super().__init__(target_port)
        self.refusals = []
        self._new_link = functools.partial(WatchedLink, self.refusals)


@on_mariadb
@pytest.mark.parametrize("first_lister", ["someone else", "another sweep"])
def test_sweep_waits_while_memcached_is_being_listed(site, first_lister):
    site.sql(";".join(f"CREATE TABLE {table} (id INT PRIMARY KEY)" for table in "stu"))
    server = site.new_memcached()
    cache, proxy = CacheClient(server.port), site.new_server(WatchingProxy(server.port))
    site.start(*map(delete_rule, "stu"), caches=[memcached_cache(proxy.port)], fill_window="2s")
    cache.set_many({"t:1": "stale", "u:1": "stale"})
    assert cache.command("lru_crawler sleep 1000000") == b"OK"  # a second between steps, so a crawl takes minutes
    with socket.create_connection((HOST, server.port)) as lister:
        if first_lister == "someone else":
            lister.sendall(b"lru_crawler metadump hash\r\n")
        else:  # with enough keys that the slow listing never falls silent
            cache.set_many({f"{'other' * 40}:{number}": "x" for number in range(20000)})
            site.sql("TRUNCATE s")
        wait_until(lambda: cache.stat("lru_crawler_running"), "the crawl")
        proxy.refusals.clear()
        site.sql("TRUNCATE t; INSERT INTO u VALUES (1)")
        site.expect_eventually({"u:1": None}, cache)
        cache.set("u:1", "a late fill")
        site.expect_eventually({"u:1": None, "t:1": "stale"}, cache)
        if first_lister == "someone else":
            wait_until(lambda: proxy.refusals, "a BUSY")
        cache.command("lru_crawler sleep 0")
        site.expect_settled({"t:1": None}, cache)
    assert not site.daemon.logged("cannot sweep")
    assert first_lister == "someone else" or not proxy.refusals
