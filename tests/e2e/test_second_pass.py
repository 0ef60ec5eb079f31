"""An application that reads the old row and stores it late leaves no stale key."""
import concurrent.futures

import pytest

from harness.config import delete_rule, reader, set_rule
from harness.daemon import is_at_end
from harness.waiting import holds_for, wait_until
from marks import on, with_both_caches, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 1)"
WINDOW = "2s"  # leaves the test time to store its late value


def rule_for_each_action():
    return (delete_rule("t", "deleted:{id}", name="deleted"),
            set_rule("t", "set:{id}", name="set", value="{v}"),
            set_rule("t", "replaced:{id}", name="replaced", action="replace", value="{v}"))


def expect_unsettled_for(seconds, site):
    holds_for(seconds, lambda: not is_at_end(site.daemon.status()["checkpoint"], site.db), "the change is unsettled")


@with_both_caches
@on("mariadb", "mysql-5.7", "mysql-8.4")
def test_late_fill_is_undone(site):
    site.sql(TABLE)
    site.start(*rule_for_each_action(), fill_window=WINDOW)
    site.sql("UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2")
    site.wait_applied()
    site.cache.set_many({f"{prefix}:{row_id}": "1" for prefix in ("deleted", "set", "replaced") for row_id in (1, 2)})
    site.expect_settled({"deleted:1": None, "set:1": "2", "replaced:1": "2",
                         "deleted:2": None, "set:2": None, "replaced:2": None})
    assert site.daemon.status()["second_passes"] == 6


def test_second_pass_sends_only_the_latest_value(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}"), fill_window="3s")
    site.sql("UPDATE t SET v = 2")
    site.wait_applied()
    expect_unsettled_for(0.2, site)
    site.sql("UPDATE t SET v = 3 WHERE id = 1; DELETE FROM t WHERE id = 2")
    site.wait_applied()
    holds_for(3.5, lambda: not site.faults({"t:1": "3", "t:2": None}), "the latest values are cached")


def test_busy_key_does_not_hold_up_the_second_pass_of_another(site):
    site.sql(TABLE)
    site.start(delete_rule("t"), fill_window=WINDOW)
    site.sql("UPDATE t SET v = 2")
    site.wait_applied()
    site.cache.set("t:1", "1")
    wait_until(lambda: site.sql("UPDATE t SET v = v + 1 WHERE id = 2") or site.cache.get("t:1") is None,
               "the second pass")


@with_memcached
@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_second_pass_survives_the_daemon(site, ending):
    site.sql(TABLE)
    site.start(delete_rule("t"), fill_window=WINDOW)
    site.sql("UPDATE t SET v = 2")
    site.wait_applied()
    site.cache.set("t:1", "1")
    getattr(site.daemon, ending)()
    site.daemon.start()
    site.expect_settled({"t:1": None})


def test_late_fill_after_truncate_is_swept(site):
    site.sql(TABLE)
    site.start(delete_rule("t"), fill_window=WINDOW)
    site.sql("TRUNCATE t")
    site.wait_applied()
    expect_unsettled_for(0.5, site)
    site.cache.set("t:1", "1")
    site.expect_settled({"t:1": None})


def test_full_ledger_slows_the_stream_but_drops_nothing(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    site.start(set_rule("t"), ledger_memory="1MB")
    with site.no_resync():
        site.insert("t", ((row_id, "x" * 1000) for row_id in range(5000)))

        def is_applied_within_the_cap(status):
            assert status["ledger"]["bytes"] <= 1 << 20
            return is_at_end(status["applied"], site.db)
        site.daemon.wait_status(is_applied_within_the_cap, "the rows to be applied")
    site.expect(site.selected())


@on("mariadb", "mysql-8.0", "mysql-8.4")
def test_second_pass_waits_for_a_lagging_reader(site):
    site.sql(TABLE)
    replication = site.new_replica()
    site.start(delete_rule("t"), readers=[reader(replication.replica.port)])
    replication.pause()
    site.sql("UPDATE t SET v = 2")
    site.wait_applied()
    expect_unsettled_for(2, site)
    site.cache.set("t:1", str(replication.replica.admin.value("SELECT v FROM shop.t WHERE id = 1")))
    replication.resume()
    site.expect_settled({"t:1": None})


def test_second_pass_waits_for_a_stated_lag(site):
    site.sql(TABLE)
    site.start(delete_rule("t"), readers=[{"lag": "3s"}])
    site.sql("UPDATE t SET v = 2")
    site.wait_applied()
    expect_unsettled_for(1, site)
    site.cache.set("t:1", "1")
    site.expect_settled({"t:1": None})


def test_stuck_reader_with_a_full_ledger_is_unhealthy_then_repaired(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    replication = site.new_replica()
    site.start(set_rule("t", value="{body}"), readers=[reader(replication.replica.port)], ledger_memory="1MB")
    with site.no_resync():
        replication.pause()
        site.insert("t", ((row_id, "x" * 1000) for row_id in range(3000)))
        site.expect(site.selected())
        site.daemon.wait_http("/healthz", 503)
        assert "second passes and resyncs are held up: reader" in site.daemon.command("status").stdout
        site.cache.set_many({"t:0": "from the stuck replica", "t:2999": "from the stuck replica"})
        replication.resume()
    site.expect(site.selected())
    site.daemon.wait_http("/healthz", 200)


def hold_commits_back(site):
    """With no replica to acknowledge it, a commit stays invisible for six seconds after it is logged."""
    site.use_own_database()
    site.sql(TABLE)
    prefix = "rpl_semi_sync_master" if site.flavor.is_mariadb else "rpl_semi_sync_source"
    if not site.flavor.is_mariadb:
        site.sql("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
    site.sql(f"SET GLOBAL {prefix}_wait_point = AFTER_SYNC; SET GLOBAL {prefix}_timeout = 6000;"
             f"SET GLOBAL {prefix}_enabled = ON")


def visible_value(site):
    return site.db.admin.value("SELECT v FROM shop.t WHERE id = 1")


@on("mariadb", "mysql-8.0", "mysql-8.4")
def test_event_that_arrives_before_its_commit_is_visible(site):
    hold_commits_back(site)
    site.start(delete_rule("t"))
    site.cache.set("t:1", "1")
    with concurrent.futures.ThreadPoolExecutor() as background:
        background.submit(site.sql, "UPDATE t SET v = 2")
        site.expect_eventually({"t:1": None})
        expect_unsettled_for(1.5, site)
        assert visible_value(site) == 1
        site.cache.set("t:1", "1")
    assert visible_value(site) == 2
    site.expect_settled({"t:1": None})


@on("mariadb", "mysql-8.0", "mysql-8.4")
def test_prefill_that_starts_before_a_commit_is_visible(site):
    hold_commits_back(site)
    before = site.db.binlog_end()
    with concurrent.futures.ThreadPoolExecutor() as background:
        background.submit(site.sql, "UPDATE t SET v = 2")
        wait_until(lambda: site.db.binlog_end() != before, "the update to be logged")
        site.configure(set_rule("t", value="{v}", prefill=True)).launch()
        site.daemon.wait_status(lambda status: status["source"]["streaming"], "the stream to start")
        assert visible_value(site) == 1
    site.expect_settled({"t:1": "2", "t:2": "2"})
