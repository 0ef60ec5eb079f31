"""What a resync costs, by the counters of the database and of the cache."""
import contextlib

import pytest

from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache, query_rule, rule, set_rule, watch
from harness.metrics import Metrics
from harness.waiting import wait_until
from marks import on_mariadb, with_memcached, with_redis

pytestmark = on_mariadb

ROWS = 3000
KEYS = [f"t:{row_id}" for row_id in range(ROWS)]
OVERHEAD = ROWS // 4  # for what stoker reads of the server's own tables
CHANGE_OF_TYPE = "ALTER TABLE t MODIFY v CHAR(9)"
PREFILLED = set_rule("t", value="{v}", prefill=True)
QUERY = query_rule("t:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), name="t_rule", **{"as": "scalar"})
RULES = {
    "prefilled": PREFILLED,
    "set": set_rule("t", value="{v}"),
    "replace": set_rule("t", value="{v}") | {"action": "replace"},
    "query": QUERY,
    "prefilled query": QUERY | {"prefill": True, "keys": "SELECT id FROM ids"},
}


def create_table(site):
    site.sql(f"CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT seq, 1 FROM seq_0_to_{ROWS - 1};"
             "CREATE TABLE ids SELECT id FROM t")


def counters(site, caches):
    """MariaDB counts rows by table and user, so neither the application's reads nor stoker's of other tables show."""
    rows = site.sql("SELECT rows_read FROM information_schema.table_statistics WHERE table_name = 't'")
    lookups = site.sql("SHOW GLOBAL STATUS LIKE 'Handler_read_key'")[0][1]
    return {"rows": int(rows[0][0]) if rows else 0, "lookups": int(lookups),
            "sets": sum(cache.stat("cmd_set") for cache in caches),
            "deletes": sum(cache.stat("delete_hits") for cache in caches)}


@contextlib.contextmanager
def counting(site, *caches):
    site.set_global("userstat", 1)
    cost, before = {}, counters(site, caches)
    yield cost
    cost.update({name: count - before[name] for name, count in counters(site, caches).items()})


def resync(site):
    assert site.daemon.command("resync").returncode == 0
    site.wait_settled()


def repeats(site):
    return Metrics(site.daemon).by("cause", "resyncs_total").get("late_pass", 0)


def wait_for_repeat(site, sweeps):
    """`sweeps` counts those before the repeat."""
    wait_until(lambda: len(site.daemon.logged("swept")) > sweeps, "the repeat")
    site.wait_settled()


@with_memcached
@pytest.mark.parametrize("kind", RULES)
def test_resync_reads_each_row_once_and_writes_each_key_once(site, kind):
    create_table(site)
    site.start(RULES[kind])
    site.cache.set_many(dict.fromkeys(KEYS + ["t:-1"], "stale"))
    with counting(site, site.cache) as cost:
        resync(site)
    site.expect_now(dict.fromkeys(KEYS, "1") | {"t:-1": None})
    assert (cost["rows"], cost["sets"], cost["deletes"]) == (ROWS, ROWS, 1)


@with_memcached
@pytest.mark.parametrize("prefill_rate", [0, 2000], ids=["in the sweep", "in a paced prefill"])
def test_rule_that_is_partly_cached_is_filled_by_one_scan(site, prefill_rate):
    create_table(site)
    site.start(PREFILLED, prefill_rate=prefill_rate)
    for key in KEYS[200:]:
        site.cache.delete(key)
    with counting(site, site.cache) as cost:
        resync(site)
    site.expect_now(dict.fromkeys(KEYS, "1"))
    assert (cost["rows"], cost["sets"]) == (ROWS, ROWS)


def start_on_pool(site, **settings):
    create_table(site)
    servers = [site.new_memcached(16) for _ in range(3)]
    pool = memcached_cache(*(server.port for server in servers)) | {"client": "pylibmc"}
    site.start(PREFILLED, caches=[pool], **settings)
    return servers, [CacheClient(server.port) for server in servers]


def test_servers_of_a_pool_share_one_scan(site):
    _, caches = start_on_pool(site)
    for cache in caches:
        cache.set_many(dict.fromkeys(["t:7", "t:-1"], "stale"))
    with counting(site, *caches) as cost:
        resync(site)
    values = [value for cache in caches for value in cache.get_many(KEYS + ["t:-1"]).values() if value]
    assert values == [b"1"] * ROWS
    assert cost["sets"] == ROWS
    assert cost["rows"] <= ROWS + 2  # t:7 is looked up for each server on which it does not belong


def test_server_that_dies_does_not_hold_up_the_sweep_of_its_pool(site):
    servers, caches = start_on_pool(site, sweep_rate=1000)
    orphans = [f"t:-{number}" for number in range(1, 600)]
    for cache in caches:
        cache.set_many(dict.fromkeys(orphans, "stale"))
    assert site.daemon.command("resync", "--no-wait").returncode == 0
    wait_until(lambda: None in caches[0].get_many(orphans).values(), "the deletes")
    servers[1].kill()
    site.expect_eventually(dict.fromkeys(orphans), caches[2])


@with_redis
def test_structures_are_read_once(site):
    create_table(site)
    site.start(rule("t", "all", action="set", member="{id}", prefill=True))
    site.cache.redis.sadd("all", -1)
    site.cache.redis.srem("all", 7)
    with counting(site) as cost:
        resync(site)
    assert sorted(map(int, site.cache.redis.smembers("all"))) == list(range(ROWS))
    assert cost["rows"] == ROWS


@with_memcached
@pytest.mark.parametrize("kind", ["prefilled", "set", "query"])
def test_repeat_reads_only_the_rows_of_late_fills(site, kind):
    create_table(site)
    site.start(RULES[kind], late_fill_window="4s")
    site.cache.set_many(dict.fromkeys(KEYS[1:], "1"))
    with site.resync("t_rule", "ALTER"):
        site.sql(CHANGE_OF_TYPE)
    site.cache.set_many({"t:0": "1", "t:7": "late", "t:-1": "late"})
    with counting(site, site.cache) as cost:
        wait_for_repeat(site, 2)
    site.expect_now(dict.fromkeys(KEYS, "1") | {"t:-1": None})
    assert (cost["sets"], cost["deletes"]) == (1, 1)
    assert cost["rows"] == (1 if kind == "prefilled" else 2)  # only a prefilled rule had t:0 at the first sweep


@with_memcached
def test_new_column_rewrites_each_key_once(site):
    create_table(site)
    site.start(set_rule("t", prefill=True), late_fill_window="1s")
    with counting(site, site.cache) as cost:
        with site.resync("t_rule", "ALTER"):
            site.sql("ALTER TABLE t ADD w INT DEFAULT 5")
        site.sql("INSERT INTO t VALUES (-1, 1, 1)")  # its late pass comes after any repeat is due
        site.daemon.wait_status(lambda status: status["late_pass"]["passes"], "the late pass")
    site.expect_now(site.selected())
    assert (cost["rows"], cost["sets"], cost["deletes"]) == (ROWS, ROWS + 2, 0)
    assert not repeats(site)


@with_memcached
def test_second_new_column_does_not_empty_the_rule_in_the_middle_of_a_sweep(site):
    create_table(site)
    site.start(set_rule("t"), sweep_rate=500)
    orphans = [f"t:-{number}" for number in range(1, 1000)]  # their deletes make the sweep slow
    site.cache.set_many(dict.fromkeys(KEYS + orphans, "stale"))
    site.sql("ALTER TABLE t ADD w INT")
    wait_until(lambda: None in site.cache.get_many(orphans).values(), "the sweep")
    site.sql("ALTER TABLE t ADD x INT")
    site.expect_settled(site.selected() | dict.fromkeys(orphans))


@with_memcached
def test_orphan_is_removed_after_a_crash_between_the_scan_and_the_deletes(site):
    create_table(site)
    orphans = [f"t:-{number}" for number in range(1, 400)]
    site.start(PREFILLED, sweep_rate=100)
    site.cache.set_many(dict.fromkeys(orphans, "stale"))
    assert site.daemon.command("resync", "--no-wait").returncode == 0
    wait_until(lambda: list(site.cache.get_many(orphans).values()).count(None) > 60, "the deletes")
    site.daemon.kill()
    assert any(site.cache.get_many(orphans).values())
    site.daemon.configure(sweep_rate=10000)
    site.daemon.start()
    site.expect_settled(dict.fromkeys(KEYS, "1") | dict.fromkeys(orphans))


@with_memcached
@pytest.mark.parametrize("kind", ["prefilled", "set"])
def test_keys_of_a_truncated_table_are_not_looked_up(site, kind):
    create_table(site)
    site.start(RULES[kind])
    site.cache.set_many(dict.fromkeys(KEYS, "1"))
    with counting(site) as cost, site.resync("t_rule", "TRUNCATE"):
        site.sql("TRUNCATE t")
    site.expect_now(dict.fromkeys(KEYS))
    assert cost["lookups"] < OVERHEAD


@with_memcached
def test_repeat_of_a_search_for_orphans_looks_up_only_new_keys(site):
    site.sql("""CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (0), (1);
                CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)""")
    site.sql(f"INSERT INTO t SELECT seq, seq = 7 FROM seq_0_to_{ROWS - 1}")
    site.start(delete_rule("t"), late_fill_window="4s").stop()
    site.cache.set_many(dict.fromkeys(KEYS, "cached"))
    site.sql("DELETE FROM p WHERE id = 1")
    site.daemon.start()
    right = dict.fromkeys(KEYS, "cached") | {"t:7": None}
    site.expect_settled(right)
    site.cache.set("t:7", "late")
    with counting(site) as cost:
        site.expect_eventually({"t:7": None})
    site.expect_settled(right)
    assert cost["rows"] == 0 and repeats(site) == 1


def test_verify_reads_each_row_of_a_prefilled_pool_once(site):
    create_table(site)
    pool = memcached_cache(site.memcached.port, site.new_memcached().port) | {"client": "pymemcache"}
    site.start(PREFILLED, caches=[pool])
    site.wait_settled()
    with counting(site) as cost:
        result = site.daemon.verify("--json")
    assert (result.returncode, f'"checked":{ROWS},"stale":0,"missing":0,' in result.stdout) == (0, True)
    assert ROWS <= cost["rows"] < ROWS * 1.1
