"""One rule's trouble holds up no other rule, and a lack of memory or disk holds up no first pass."""
import pytest

from bench.slow_caches import SlowMemcached
from harness.cache_client import CacheClient
from harness.config import delete_rule, http_cache, memcached_cache, query_rule, reader, set_rule, watch
from harness.metrics import Metrics
from marks import on_mariadb, with_memcached
from test_state_disk import small_disk, wait_unhealthy  # noqa: F401

pytestmark = [on_mariadb, with_memcached]

TABLES = """CREATE TABLE busy (id INT PRIMARY KEY, v TEXT); CREATE TABLE calm (id INT PRIMARY KEY, v INT);
            INSERT INTO calm VALUES (1, 1), (2, 1)"""
CALM = set_rule("calm", name="calm", value="{v}", caches=["pool"])
BUSY = set_rule("busy", name="busy", value="{v}")
LONG = "x" * 230


def insert_busy(site, count, value="'new'"):
    site.sql(f"INSERT INTO busy SELECT seq, {value} FROM seq_1_to_{count}")


def busy_keys(count, value):
    return {f"busy:{row_id}": value for row_id in range(1, count + 1)}


def busy_rule(status):
    [rule] = (rule for rule in status["rules"] if rule["name"] == "busy")
    return rule


def expect_calm_rule_to_go_on(site):
    """With a first pass, and with a resync, which follows a second pass."""
    site.sql("UPDATE calm SET v = 2")
    site.expect_eventually({"calm:1": "2", "calm:2": "2"})
    site.cache.set("calm:3", "1")
    site.sql("TRUNCATE calm")
    site.expect_eventually({"calm:1": None, "calm:2": None, "calm:3": None})


def test_flood_into_a_slow_cache_holds_up_no_other_rule_there(site):
    site.sql(TABLES)
    slow = site.new_server(SlowMemcached(site.memcached, rate=300))
    daemon = site.start(BUSY, CALM, caches=[memcached_cache(slow.port)])
    insert_busy(site, 30_000)

    def has_sent_several_windows(status):
        assert status["caches"][0]["backlog"] < 600, "another rule's write would wait behind all of these"
        return status["caches"][0]["writes"] > 1200
    daemon.wait_status(has_sent_several_windows, "the flood to be under way")
    expect_calm_rule_to_go_on(site)
    busy = busy_rule(daemon.status())
    assert busy["queued_writes"] > 0 and busy["lag_cause"] == "writes"
    daemon.kill()


def test_flood_of_purges_holds_up_no_rule_of_another_cache(site):
    site.sql(TABLES)
    silent = site.proxy_to(site.memcached)
    silent.freeze()
    daemon = site.configure(delete_rule("busy", "/busy/{id}", name="busy", caches=["web"]), CALM,
                            caches=[memcached_cache(site.memcached.port), http_cache(silent.port)])
    daemon.start()
    insert_busy(site, 30_000)
    expect_calm_rule_to_go_on(site)
    busy = busy_rule(daemon.status())
    assert busy["queued_writes"] > 0 and busy["lag_cause"] == "writes"
    daemon.kill()


def test_flood_of_queries_deletes_its_keys_first_and_holds_up_no_other_rule(site):
    site.sql(TABLES)
    rule = query_rule("busy:{id}", "SELECT v FROM busy WHERE id = :id AND NOT SLEEP(0.01)", watch("busy"),
                      name="busy", ttl="1h", **{"as": "scalar"})
    daemon = site.start(rule, CALM, warm_rate=10)
    keys = busy_keys(5000, "old")
    site.cache.set_many(keys)
    insert_busy(site, len(keys))
    site.wait_applied()
    assert set(site.cache.get_many(keys).values()) <= {None, b"new"}
    expect_calm_rule_to_go_on(site)
    daemon.wait_status(lambda status: busy_rule(status)["cold_keys"] and not status["lag_seconds"],
                       "absent keys to be no lag")
    daemon.kill()


def test_long_resync_holds_up_no_other_rule(site):
    site.sql(TABLES)
    daemon = site.start(delete_rule("busy", name="busy"), CALM, sweep_rate=100)
    site.cache.set_many(busy_keys(10_000, "old"))
    site.sql("TRUNCATE busy")
    daemon.wait_status(lambda status: busy_rule(status)["state"] == "sweeping", "the sweep")
    expect_calm_rule_to_go_on(site)
    assert busy_rule(daemon.status())["state"] == "sweeping"


def test_failing_sweep_holds_up_no_other_rule(site, small_disk):  # noqa: F811
    """Only the busy rule has so many keys that their list needs room on the disk."""
    site.sql(TABLES)
    daemon = site.start(BUSY | {"key": LONG + ":{id}"}, CALM, state_dir=str(small_disk.path))
    keys = [f"{LONG}:{row_id}" for row_id in range(6000)]
    site.cache.set_many(dict.fromkeys(keys, "old"))
    small_disk.fill(daemon)
    site.sql("TRUNCATE busy")
    wait_unhealthy(daemon, 'cannot sweep rule "busy"')
    expect_calm_rule_to_go_on(site)
    assert daemon.resyncs()["busy"] == 1
    small_disk.empty(daemon)
    site.expect_settled(dict.fromkeys(keys))


@pytest.mark.parametrize("action, right", [("set", "x" * 1000), ("delete", None)], ids=["set", "delete"])
def test_full_ledger_and_a_lagging_reader_hold_up_no_first_pass(site, action, right):
    site.sql(TABLES)
    replication = site.new_replica()
    daemon = site.start(BUSY if action == "set" else delete_rule("busy"), CALM, ledger_memory="1MB",
                        readers=[reader(replication.replica.port)])
    count = 3000 if action == "set" else 20_000
    fills = {key: "from the reader" for key in ("busy:1", f"busy:{count // 2}", f"busy:{count}", "calm:1")}
    with site.no_resync():
        replication.pause()
        site.cache.set_many(fills)
        insert_busy(site, count, "REPEAT('x', 1000)" if right else "''")
        site.sql("UPDATE calm SET v = 2")
        site.expect(busy_keys(count, right) | {"calm:1": "2"})
        status = daemon.status()
        assert status["ledger"]["bytes"] <= 1 << 20 and status["ledger"]["entries"] < count
        site.cache.set_many(fills)
        replication.resume()
    site.expect_now(busy_keys(count, right) | {"calm:1": "2"})


@pytest.mark.parametrize("waiting_for", ["the cache", "a reader"])
def test_full_disk_degrades_to_a_resync_and_says_so(site, small_disk, waiting_for):  # noqa: F811
    site.sql(TABLES)
    count = 60_000
    proxy, replication = site.proxy_to(site.new_memcached()), site.new_replica()
    far = CacheClient(proxy.target_port)
    daemon = site.start(delete_rule("busy", LONG + ":{id}", name="busy", caches=["far"]), CALM,
                        caches=[memcached_cache(site.memcached.port), memcached_cache(proxy.port, name="far")],
                        readers=[reader(replication.replica.port)], state_dir=str(small_disk.path), ledger_memory="1MB",
                        late_fill_window="0s")
    old = {f"{LONG}:{row_id}": "old" for row_id in (1, count // 2, count)}
    hold, release = {"the cache": (proxy.freeze, proxy.thaw),
                     "a reader": (replication.pause, replication.resume)}[waiting_for]
    with site.resync("busy", "state_dir has no room"):
        hold()
        insert_busy(site, count)
        wait_unhealthy(daemon, small_disk.complaint)
        assert daemon.wait_logged('rule "busy"', "dropped waiting changes", small_disk.complaint)
        site.sql("UPDATE calm SET v = 2")
        site.expect_eventually({"calm:1": "2"})
        far.set_many(old)
        release()
    site.expect_now(dict.fromkeys(old), far)
    assert Metrics(daemon)("resyncs_total", cause="ledger") > 0
    assert daemon.resyncs()["calm"] == 1
