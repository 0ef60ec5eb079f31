"""What counts as lag, and what health makes of it."""
import signal

from harness.cache_client import CacheClient
from harness.config import delete_rule, embedded_cache, memcached_cache, set_rule
from harness.metrics import Metrics
from harness.ports import reserve_port
from harness.process import suspend
from marks import on_mariadb, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"
SLOW_SWEEP = {"sweep_rate": 10, "max_lag": "1s"}
MANY_KEYS = {f"t:{n}": "old" for n in range(5000)}  # which such a sweep takes minutes to delete


def rule_in(status, name):
    [rule] = (rule for rule in status["rules"] if rule["name"] == name)
    return rule


def lag_problems(status):
    return [problem for problem in status["problems"] if "max_lag" in problem]


def wait_for_lag_that_spares(daemon, name):
    return daemon.wait_status(lambda status: lag_problems(status) and not rule_in(status, name)["lag_seconds"],
                              f"lag in a rule other than {name}")


@on_mariadb
@with_memcached
def test_frozen_cache_makes_only_its_rule_lag_until_it_thaws(site):
    site.sql(TABLE)
    local = CacheClient(reserve_port())
    daemon = site.start(set_rule("t", "far:{id}", name="far", value="{v}", caches=["pool"]),
                        set_rule("t", "near:{id}", name="near", value="{v}", caches=["local"]),
                        caches=[embedded_cache(local.port), memcached_cache(site.memcached.port)], max_lag="1s")
    suspend(site.memcached.process)
    try:
        site.sql("INSERT INTO t VALUES (1, 1)")
        status = wait_for_lag_that_spares(daemon, "near")
        [problem] = lag_problems(status)
        assert 'rule "far"' in problem and 'cache "pool" has yet to acknowledge' in problem
        far = rule_in(status, "far")
        assert far["lag_cause"] == status["lag_cause"] == "writes"
        assert far["lag_seconds"] == status["lag_seconds"] == status["source"]["lag_seconds"] > 1

        code, text = daemon.get("/healthz")
        assert code == 503 and 'rule "far"' in text and 'rule "near"' not in text
        metrics = Metrics(daemon)
        assert metrics("lag_seconds") == metrics("rule_lag_seconds", rule="far") >= far["lag_seconds"]
        assert metrics("rule_lag_seconds", rule="near") < metrics("lag_seconds")
        assert "s behind (writes)" in daemon.command("status").stdout

        site.sql("UPDATE t SET v = 2")
        site.expect_eventually({"near:1": "2"}, local)
    finally:
        site.memcached.process.send_signal(signal.SIGCONT)
    daemon.wait_status(lambda status: status["ready"] and status["lag_seconds"] == 0, "the lag to end")
    site.expect_eventually({"far:1": "2"})


@on_mariadb
@with_memcached
def test_many_lagging_rules_take_a_few_lines(site):
    site.sql(TABLE)
    daemon = site.start(*(delete_rule("t", f"k{n}:{{id}}", name=f"rule{n}") for n in range(30)), max_lag="1s")
    suspend(site.memcached.process)
    try:
        site.sql("INSERT INTO t VALUES (1, 1)")
        status = daemon.wait_status(lambda status: all(
            rule["lag_seconds"] > 1 and rule["lag_cause"] == "writes" for rule in status["rules"]), "every rule to lag")
    finally:
        site.memcached.process.send_signal(signal.SIGCONT)
    *named, rest = lag_problems(status)
    assert len(set(named)) == 3 and rest.startswith("more rules")


@on_mariadb
def test_stated_lag_of_a_reader_is_allowed_on_top_of_max_lag(site):
    site.sql(TABLE)
    daemon = site.start(delete_rule("t"), readers=[{"lag": "2s"}], max_lag="5s")
    assert daemon.status()["lag_limit_seconds"] == Metrics(daemon)("lag_limit_seconds") == 7


@on_mariadb
@with_memcached
def test_pending_resync_is_lag(site):
    site.sql(TABLE + "; CREATE TABLE other (id INT PRIMARY KEY)")
    daemon = site.start(delete_rule("t", "t:{id}", name="emptied"), delete_rule("other", name="other"), **SLOW_SWEEP)
    site.cache.set_many(MANY_KEYS)
    site.sql("TRUNCATE t")
    status = wait_for_lag_that_spares(daemon, "other")
    [problem] = lag_problems(status)
    assert 'rule "emptied"' in problem and "resync" in problem and "TRUNCATE" in problem
    assert rule_in(status, "emptied")["lag_cause"] == "resync"
    assert daemon.get("/healthz")[0] == 503


@on_mariadb
@with_memcached
def test_resync_of_a_first_start_is_no_lag(site):
    site.sql(TABLE)
    site.cache.set_many(MANY_KEYS)
    daemon = site.configure(delete_rule("t", "t:{id}"), **SLOW_SWEEP)
    daemon.launch()
    began = daemon.wait_status(lambda status: [rule["state"] for rule in status["rules"]] == ["sweeping"],
                               "the sweep")["uptime_seconds"]
    status = daemon.wait_status(lambda status: status["uptime_seconds"] > began + 2, "max_lag to pass")
    assert (status["healthy"], status["ready"], status["lag_seconds"]) == (True, False, 0)
    assert status["rules"][0]["state"] == "sweeping"


@on_mariadb
def test_late_pass_is_shown_but_is_neither_lag_nor_waited_for(site):
    site.sql(TABLE)
    daemon = site.start(delete_rule("t"), late_fill_window="1h")
    site.sql("INSERT INTO t VALUES (1, 1)")
    site.wait_settled()
    with site.resync("t_rule", "TRUNCATE"):
        site.sql("TRUNCATE t")
    site.sql("INSERT INTO t VALUES (2, 2)")
    status = daemon.wait_status(lambda status: status["late_pass"]["entries"] and status["ready"]
                                and not status["lag_seconds"], "readiness while a late pass is waiting")
    assert (status["rules"][0]["state"], status["late_pass"]["passes"]) == ("live", 0)
    assert daemon.get("/wait")[0] == 200
    assert Metrics(daemon)("late_entries") > 0
