"""An application that stores an old row after the second pass leaves no stale key either."""
import pytest

from harness.config import delete_rule, memcached_cache, query_rule, set_rule, watch
from harness.metrics import Metrics
from harness.waiting import holds_for, wait_until
from marks import on_mariadb, with_memcached

pytestmark = on_mariadb
with_remote_caches = pytest.mark.parametrize("cache_kind", ["memcached", "redis"])

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)"
CHANGE = "UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2"
RULES = [delete_rule("t", "deleted:{id}", name="deleted"), set_rule("t", "set:{id}", name="set", value="{v}"),
         query_rule("query:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), **{"as": "scalar"})]
UNCHANGED = {"deleted:3": "1", "set:3": "1", "query:3": "1"}
RIGHT = {"deleted:1": None, "set:1": "2", "query:1": "2", "deleted:2": None, "set:2": None, "query:2": None} | UNCHANGED
WINDOW = "3s"  # leaves the test time to store its late values
NEVER = "1h"  # so the late pass can only be that of a later daemon


def change_and_fill_late(site):
    site.sql(CHANGE)
    site.wait_settled()
    site.cache.set_many(dict.fromkeys(RIGHT, "1"))


def wait_for_late_passes(daemon):
    return daemon.wait_status(lambda status: status["late_pass"]["passes"] and not status["late_pass"]["entries"],
                              "the late passes")["late_pass"]


def saved_position(daemon, name):
    """One of the positions in the checkpoint file, or None."""
    lines = map(str.split, (daemon.state_dir / "checkpoint").read_text().splitlines())
    return next(((words[1], int(words[2])) for words in lines if words[0] == name), None)


def late_resyncs(daemon):
    return Metrics(daemon).by("cause", "resyncs_total").get("late_pass", 0)


@with_remote_caches
def test_late_fill_is_undone(site):
    site.sql(TABLE)
    daemon = site.start(*RULES, late_fill_window=WINDOW)
    with site.no_resync():
        change_and_fill_late(site)
        site.expect_eventually(RIGHT)
    assert daemon.status()["late_pass"]["repairs"] == 4  # a delete rule does not look before it deletes


@with_remote_caches
def test_right_value_is_not_read_again(site):
    """The rows change behind the daemon's back, so a read would show in the cache."""
    site.sql(TABLE)
    daemon = site.start(*RULES[1:], late_fill_window=WINDOW)
    site.sql("UPDATE t SET v = 2")
    site.wait_settled()
    site.db.unlogged("UPDATE shop.t SET v = 3")
    wait_until(lambda: saved_position(daemon, "late") is None, "the late passes to be over")
    assert daemon.status()["late_pass"] == {"entries": 0, "passes": 6, "repairs": 0}
    site.expect_now({f"{rule}:{row_id}": "2" for rule in ("set", "query") for row_id in (1, 2, 3)})


@with_remote_caches
@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_late_pass_survives_the_daemon(site, ending):
    site.sql(TABLE)
    daemon = site.start(*RULES, late_fill_window=NEVER)
    change_and_fill_late(site)
    getattr(daemon, ending)()
    daemon.configure(late_fill_window="1s")
    daemon.start()
    site.expect_eventually(RIGHT)
    assert not any(daemon.resyncs().values())


@with_memcached
def test_late_pass_survives_a_second_crash_before_it_is_due(site):
    site.sql(TABLE)
    daemon = site.start(*RULES, late_fill_window=NEVER)
    change_and_fill_late(site)
    for window in NEVER, "1s":
        site.sql("INSERT INTO t SELECT MAX(id) + 1, 1 FROM t")
        site.wait_settled()
        daemon.kill()
        daemon.configure(late_fill_window=window)
        daemon.start()
    site.expect_eventually(RIGHT)


@with_memcached
def test_late_pass_that_is_not_acknowledged_survives_a_reload_and_a_crash(site):
    """A reload saves the checkpoint at once, without waiting for the caches."""
    site.sql(TABLE)
    proxy = site.proxy_to(site.memcached)
    daemon = site.start(RULES[0], caches=[memcached_cache(proxy.port)], late_fill_window="2s")
    change_and_fill_late(site)
    proxy.close()
    wait_for_late_passes(daemon)
    holds_for(0.6, lambda: saved_position(daemon, "late"), "the regular saves wait for the cache")
    checkpoint = daemon.state_dir / "checkpoint"
    before = checkpoint.read_text()
    daemon.reload(rules=[RULES[0], delete_rule("t", "other:{id}", name="other")])
    wait_until(lambda: checkpoint.read_text() != before, "the reload's save")
    daemon.kill()
    proxy.open()
    daemon.start()
    site.expect_eventually({"deleted:1": None, "deleted:2": None, "deleted:3": "1"})


def restart_with_late_fills(site, rows, interval, window):
    """Leaves a query rule with a recovered late pass for each of so many keys, which all hold "old"."""
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    rule = query_rule("query:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), **{"as": "scalar"})
    daemon = site.start(rule, late_fill_window=NEVER)
    site.insert("t", ([row_id, 1] for row_id in range(rows)))
    wait_until(lambda: daemon.status()["late_pass"]["entries"] >= rows and saved_position(daemon, "late"),
               "the keys to await their late pass")
    daemon.stop()
    keys = [f"query:{row_id}" for row_id in range(rows)]
    site.cache.set_many(dict.fromkeys(keys, "old"))
    daemon.configure(late_fill_window=window, rules=[rule | {"interval": interval}])
    daemon.start()
    assert not any(daemon.resyncs().values())
    return keys


@with_memcached
def test_recovered_queries_run_amid_a_steady_flow_of_changes(site):
    keys = restart_with_late_fills(site, 2600, "100ms", "2s")

    def change_and_look():
        site.sql("UPDATE t SET v = v + 1 WHERE id < 2000")
        return site.cache.get(keys[-1]) != b"old"

    wait_until(change_and_look, "the late pass", poll=0)
    site.expect_eventually(dict.fromkeys(keys[2000:], "1"))


@with_memcached
def test_recovered_queries_that_fall_far_behind_have_their_keys_deleted(site):
    keys = restart_with_late_fills(site, 1000, "1m", "1s")
    wait_until(lambda: b"old" not in site.cache.get_many(keys).values(), "the late passes")


@with_memcached
def test_standby_makes_the_late_pass_of_the_daemon_that_it_replaces(site):
    """Only a delete rule shows it, as a takeover resyncs the others."""
    site.sql(TABLE)
    first = site.start(RULES[0], standby="shop", late_fill_window=NEVER)
    change_and_fill_late(site)
    second = site.configure(RULES[0], standby="shop", late_fill_window="1s")
    second.launch()
    second.wait_logged("standing by")
    holds_for(2, lambda: site.cache.get("deleted:1"), "the fill stays while the standby reads the checkpoint")
    first.kill()
    site.expect_eventually({"deleted:1": None, "deleted:2": None, "deleted:3": "1"})
    assert wait_for_late_passes(second)["passes"] == 2


@with_memcached
def test_resync_of_a_truncate_is_repeated(site):
    site.sql(TABLE)
    daemon = site.start(*RULES, late_fill_window=WINDOW)
    with site.resync("deleted", "TRUNCATE"):
        site.sql("TRUNCATE t")
    site.cache.set_many(UNCHANGED)
    site.expect_eventually(dict.fromkeys(UNCHANGED))
    assert late_resyncs(daemon) == len(RULES)


@with_memcached
def test_repeat_of_a_resync_survives_a_crash(site):
    site.sql(TABLE)
    daemon = site.start(RULES[0], late_fill_window=NEVER)
    with site.resync("deleted", "TRUNCATE"):
        site.sql("TRUNCATE t")
    site.sql("INSERT INTO t VALUES (9, 9)")
    site.wait_settled()
    site.cache.set("deleted:3", "1")
    daemon.kill()
    daemon.configure(late_fill_window="1s")
    daemon.start()
    site.expect_eventually({"deleted:3": None})


@with_memcached
def test_resync_of_a_first_start_is_not_repeated(site):
    """A repeat would be due before the late pass of a later change."""
    site.sql(TABLE)
    daemon = site.start(RULES[0], late_fill_window="1s")
    site.cache.set("deleted:3", "1")
    site.sql(CHANGE)
    wait_for_late_passes(daemon)
    assert late_resyncs(daemon) == 0
    site.expect_settled({"deleted:3": "1"})


@with_memcached
def test_late_pass_delays_neither_readiness_nor_wait_nor_a_stop(site):
    site.sql(TABLE)
    daemon = site.start(*RULES, late_fill_window=NEVER)
    site.sql(CHANGE)
    for _ in "as the change leaves it", "as a restart recovers it":
        daemon.wait_status(lambda status: status["late_pass"]["entries"] == 6, "the late passes to be waiting")
        daemon.wait_ready()
        assert daemon.command("wait").returncode == 0
        assert daemon.get("/wait")[0] == 200
        assert daemon.status()["late_pass"]["passes"] == 0
        daemon.restart()


@with_remote_caches
def test_restart_does_not_send_acknowledged_values_again(site):
    """With so long a fill_window, the checkpoint stays before the changes, and the restart reads them again."""
    site.sql(TABLE)
    daemon = site.start(RULES[1])
    site.wait_settled()
    daemon.restart(fill_window=NEVER)
    site.sql("UPDATE t SET v = 2 WHERE id = 1; UPDATE t SET v = 3 WHERE id = 1")
    wait_until(lambda: saved_position(daemon, "applied") == site.db.binlog_end(), "the first passes to be saved")
    assert saved_position(daemon, "position") != site.db.binlog_end()
    daemon.kill()
    site.cache.set("set:1", "any write would replace this")
    site.sql("UPDATE t SET v = 4 WHERE id = 2")
    daemon.launch()
    site.expect({"set:1": "any write would replace this", "set:2": "4"})
    daemon.kill()
    daemon.configure(fill_window="200ms")
    daemon.launch()
    site.expect_settled({"set:1": "3", "set:2": "4"})


@with_memcached
def test_key_that_waits_to_be_read_again_gets_its_late_pass(site):
    """At one query a second, the read of the last key is an hour away."""
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT seq, 1 FROM seq_1_to_4000")
    slow = query_rule("query:{id}", "SELECT v + SLEEP(0.01) FROM t WHERE id = :id", watch("t"), **{"as": "scalar"})
    site.start(slow, late_fill_window="10s", warm_rate=1)
    site.sql("UPDATE t SET v = 2")
    site.daemon.wait_status(lambda status: status["late_pass"]["entries"] > 3000, "the keys to turn cold")
    site.cache.set("query:4000", "1")
    site.expect_eventually({"query:4000": None})


@with_memcached
@pytest.mark.parametrize("way", ["reload", "restart"])
def test_changed_rule_makes_up_for_its_late_passes(site, way):
    site.sql(TABLE)
    daemon = site.start(*RULES[:2], late_fill_window=WINDOW)
    site.sql(CHANGE)
    site.wait_settled()
    changed = [RULES[0] | {"where": "id > 0"}, RULES[1] | {"ttl": "1h"}]
    getattr(daemon, way)(rules=changed)
    site.wait_settled()
    site.cache.set_many({"deleted:1": "1", "set:1": "1"})
    site.expect_eventually({"deleted:1": None, "set:1": "2"})


@with_memcached
def test_resync_stands_in_when_the_binlog_of_the_late_passes_is_purged(site):
    site.use_own_database()
    site.sql(TABLE)
    daemon = site.start(*RULES, late_fill_window=NEVER)
    change_and_fill_late(site)
    site.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (4, 1)")
    site.wait_settled()
    daemon.stop()
    site.db.purge_binlogs(keeps_current=True)
    daemon.configure(late_fill_window="1s")
    daemon.start()
    site.expect_eventually({"deleted:1": None, "set:1": "2", "query:1": "2"})
    assert late_resyncs(daemon) > 0


@with_memcached
def test_queries_of_a_former_run_are_repeated_with_their_keys_in_place(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE link (id INT PRIMARY KEY, t INT, KEY (t))")
    linked = query_rule("linked:{id}", "SELECT v FROM link JOIN t ON t.id = link.t WHERE link.id = :id",
                        watch("link"), watch("t", lookup="SELECT id FROM link WHERE t = :id"), **{"as": "scalar"})
    site.sql("INSERT INTO link SELECT seq, seq FROM seq_1_to_20000")
    daemon = site.start(linked, late_fill_window=NEVER)
    for first in range(1, 20000, 2000):
        site.sql(f"INSERT INTO t SELECT seq, 1 FROM seq_{first}_to_{first + 1999}")
        site.wait_settled()
    daemon.restart(late_fill_window="1s")
    wait_for_late_passes(daemon)
    assert not Metrics(daemon).by("cause", "resyncs_total").get("lookup")
