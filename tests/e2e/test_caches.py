"""The embedded store as applications see it, and rules that go to several caches or servers."""
import pytest

from harness.cache_client import CacheClient
from harness.config import delete_rule, embedded_cache, memcached_cache, set_rule
from harness.ports import address

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"

DIALOGUE = [
    ("set a 5 0 3", "one"), ("add a 0 0 3", "two"), ("add b 0 0 3", "two"), ("replace c 0 0 1", "x"),
    ("replace b 7 0 2", "10"), ("append a 0 0 1", ">"), ("prepend a 0 0 1", "<"), ("append c 0 0 1", "x"),
    ("incr b 95", None), ("incr a 1", None), ("decr c 1", None), ("cas c 0 0 1 1", "x"),
    ("cas a 0 0 1 987654321", "x"), ("touch a 100", None), ("touch c 100", None), ("set gone 0 -1 1", "x"),
    ("set d 0 0 0", ""), ("set e 0 0 1", "x"), ("delete e", None), ("delete e", None), ("shovel", None),
]


@pytest.fixture
def store(site_without_database):
    """A daemon that has no source, and so serves only its store."""
    site = site_without_database
    site.start(source=None, caches=[embedded_cache(site.cache.port, memory="4MB")])
    return site.cache


def test_store_answers_as_memcached_does(store, site_without_database):
    memcached = CacheClient(site_without_database.memcached.port)
    for line, data in DIALOGUE:
        assert store.command(line, data) == memcached.command(line, data), line
    assert store.lines("get a b c d e gone") == memcached.lines("get a b c d e gone")


def test_store_compare_and_swap(store):
    store.set("a", "one")
    version = int(store.lines("gets a")[0].split()[-1])
    assert store.command(f"cas a 0 0 3 {version}", "two") == b"STORED"
    assert store.command(f"cas a 0 0 5 {version}", "three") == b"EXISTS"
    assert store.get("a") == b"two"


def test_store_evicts_to_stay_within_its_memory(store):
    values = {f"key:{index}": "x" * 10000 for index in range(1500)}
    store.set_many(values)
    kept = [key for key, value in store.get_many(values).items() if value]
    assert 1 << 20 < len(kept) * 10000 <= 4 << 20
    assert "key:1499" in kept


def test_each_rule_writes_only_to_its_caches(site):
    site.sql(TABLE)
    pool = CacheClient(site.memcached.port)
    site.start(set_rule("t", "both:{id}", name="both", value="{v}", caches=["local", "pool"]),
               set_rule("t", "pool:{id}", name="one", value="{v}", caches=["pool"]),
               caches=[embedded_cache(site.cache.port), memcached_cache(pool.port)])
    site.sql("INSERT INTO t VALUES (1, 7)")
    site.expect({"both:1": "7", "pool:1": None})
    site.expect({"both:1": "7", "pool:1": "7"}, pool)


def test_deletes_and_sweeps_reach_every_server_of_a_pool(site):
    site.sql(TABLE)
    servers = [CacheClient(site.new_memcached().port) for _ in range(3)]
    site.start(delete_rule("t"), caches=[memcached_cache(*(server.port for server in servers))])
    for server in servers:
        server.set_many({"t:1": "old", "t:2": "old"})
    site.sql("INSERT INTO t VALUES (1, 1)")
    for server in servers:
        site.expect({"t:1": None, "t:2": "old"}, server)
    site.sql("TRUNCATE t")
    for server in servers:
        site.expect_settled({"t:2": None}, server)


def test_dead_server_does_not_hold_up_the_rest_of_its_pool(site):
    site.sql(TABLE)
    dead, alive = site.new_memcached(), CacheClient(site.new_memcached().port)
    site.start(delete_rule("t"), caches=[memcached_cache(dead.port, alive.port)])
    alive.set("t:1", "old")
    dead.kill()
    site.sql("INSERT INTO t VALUES (1, 1)")
    site.expect_eventually({"t:1": None}, alive)
    site.daemon.wait_http("/healthz", 503)
    assert address(dead.port) in site.daemon.get("/healthz")[1]
