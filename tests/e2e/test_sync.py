"""sync = true. $STOKER_SYNC_PAIRS sets how many commits are each followed by a get."""
import concurrent.futures
import os

from harness import semisync
from harness.config import delete_rule, memcached_cache, query_rule, set_rule, source, watch
from harness.process import suspend
from harness.waiting import holds_for, wait_until
from marks import on, on_all_servers, on_mariadb, on_mysql, with_memcached

pytestmark = with_memcached

PAIRS = int(os.environ.get("STOKER_SYNC_PAIRS", 400))
TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (0, 0), (1, 0), (2, 0), (3, 0)"
VALUES = set_rule("t", value="{v}", prefill=True)


def prepare(site, **settings):
    site.use_own_database(*semisync.server_options(site.flavor))
    site.sql(TABLE + "; CREATE TABLE u (id INT)")
    return semisync.enable(site.db, **settings)


def old_values(site, row, count):
    old = []
    with site.db.connect() as connection:
        for value in range(1, count + 1):
            site.cache.set(f"page:{row}", "old")
            connection.sql(f"UPDATE t SET v = {value} WHERE id = {row}")
            found = site.cache.get_many([f"t:{row}", f"page:{row}", f"query:{row}"])
            if list(found.values()) not in ([b"%d" % value, None, None], [b"%d" % value, None, b"%d" % value]):
                old.append((value, found))
    return old


@on_all_servers
def test_get_after_commit_never_finds_an_old_value(site):
    prefix = prepare(site, timeout_ms=100)  # without GTIDs, a start takes as long
    site.start(VALUES, delete_rule("t", "page:{id}", name="page"), query_rule(
        "query:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), interval="1ms", **{"as": "scalar"}), sync=True)
    site.db.admin.sql(f"SET GLOBAL {prefix}_timeout = 30000")
    with concurrent.futures.ThreadPoolExecutor(4) as writers:
        assert sum(writers.map(lambda row: old_values(site, row, PAIRS // 4), range(4)), []) == []
    site.sql("ALTER TABLE t ADD w INT")
    assert not site.daemon.logged("fallen back") and site.daemon.get("/healthz")[0] == 200


def test_commit_waits_for_the_cache_and_a_fallback_is_unhealthy(site):
    prefix = prepare(site)
    proxy = site.proxy_to(site.memcached)
    site.start(VALUES, sync=True, caches=[memcached_cache(proxy.port)])
    proxy.freeze()
    with concurrent.futures.ThreadPoolExecutor(1) as writer:
        commit = writer.submit(site.sql, "UPDATE t SET v = 1")
        holds_for(0.5, lambda: not commit.done(), "the commit to wait")
        proxy.thaw()
    site.expect_now({"t:1": "1"})
    site.db.admin.sql(f"SET GLOBAL {prefix}_timeout = 100")
    proxy.freeze()
    site.sql("UPDATE t SET v = 2")
    site.daemon.wait_status(lambda status: "asynchronous" in str(status["problems"]), "the report")
    proxy.thaw()
    site.daemon.wait_logged("waits for the caches again")


@on_mariadb
def test_commit_waits_neither_for_a_full_ledger_nor_for_a_read(site):
    prepare(site)
    site.configure(VALUES, query_rule("count", "SELECT COUNT(*) FROM t, u", watch("t"), watch("u")), sync=True,
                   fill_window="1h", ledger_memory="1MB").launch()
    site.daemon.wait_logged("streaming from")
    site.cache.set("count", "old")
    with site.db.connect() as locker:
        locker.sql("LOCK TABLES u WRITE")
        site.sql("INSERT INTO t SELECT seq, 1 FROM seq_10_to_30000")
        site.expect_now({"t:30000": "1", "count": None})
    assert site.db.admin.sql("SHOW STATUS LIKE 'Rpl_semi_sync_master_no_tx'")[0][1] == "0"


@on_mysql
def test_missing_plugin_and_wrong_wait_point_are_refused(site):
    site.use_own_database()
    site.sql(TABLE)
    site.expect_refusal(1, "INSTALL PLUGIN rpl_semi_sync_source", VALUES, sync=True)
    semisync.enable(site.db, "AFTER_SYNC")
    site.expect_refusal(1, "wait_point = AFTER_COMMIT", VALUES, sync=True)


@on_mariadb
def test_never_stands_in_for_a_real_replica(site):
    site.use_own_database()
    site.sql(TABLE)
    replication = site.new_replica()
    semisync.enable(site.db)
    first = site.start(VALUES, sync=True)
    replication.replica.admin.sql("STOP SLAVE; SET GLOBAL rpl_semi_sync_slave_enabled = ON; START SLAVE")
    first.wait_logged("streaming without sync", "stand in")
    site.sql("UPDATE t SET v = 1")
    site.expect({"t:1": "1"})
    assert "commits do not wait" in first.get("/healthz")[1]
    site.expect_refusal(1, "could stand in for it", VALUES, sync=True)


@on("mariadb", "mysql-5.7")  # with GTIDs, and without
def test_new_stream_neither_releases_nor_forgets_a_waiting_commit(site):
    prefix = prepare(site, timeout_ms=100)
    proxy = site.proxy_to(site.memcached)
    daemon = site.start(VALUES, sync=True, caches=[memcached_cache(proxy.port)])
    site.db.admin.sql(f"SET GLOBAL {prefix}_timeout = 30000")
    proxy.freeze()
    with concurrent.futures.ThreadPoolExecutor(1) as writer:
        commit = writer.submit(site.sql, "UPDATE t SET v = 1")
        daemon.wait_status(lambda status: status["effects"], "the write to be in flight")
        site.db.kill_connection(
            site.db.admin.value("SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"))
        daemon.wait_logged("not streaming")
        holds_for(0.5, lambda: not commit.done(), "the commit to wait")
        proxy.thaw()
        commit.result(10)
    site.expect_now({"t:1": "1"})
    daemon.kill()


@on_mariadb
def test_takeover_from_a_frozen_daemon_keeps_sync(site):
    prepare(site)
    pages = delete_rule("t")
    first = site.configure(pages, sync=True, standby="shop")
    first.launch()
    first.wait_logged("streaming from")
    site.configure(pages, sync=True, standby="shop").launch()
    site.daemon.wait_logged("standing by")
    suspend(first.process)
    try:
        site.db.kill_connection(site.db.admin.value("SELECT IS_USED_LOCK('stoker:shop')"))
        site.daemon.wait_logged("streaming from")
        site.cache.set("t:1", "old")
        site.sql("UPDATE t SET v = 1")
        site.expect_now({"t:1": None})
        assert not site.daemon.logged("without sync")
    finally:
        first.kill()
    site.db.admin.sql("SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC")
    site.db.kill_connection(site.db.admin.value("SELECT IS_USED_LOCK('stoker:shop')"))
    wait_until(lambda: "streaming without sync" in site.daemon.log.partition("lost the lock")[2], "it to go on")
    site.daemon.kill()


@on_mariadb
def test_following_a_replica_is_unhealthy(site):
    site.use_own_database()
    site.sql(TABLE)
    replica = site.new_replica().replica
    semisync.enable(replica)
    site.configure(VALUES, sync=True, source=source(replica.port)).launch()
    site.daemon.wait_status(lambda status: "read-only replica" in str(status["problems"]), "the report")
