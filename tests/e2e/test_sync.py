"""sync = true. $STOKER_SYNC_PAIRS sets how many commits are each followed by a get."""
import concurrent.futures
import os

from harness import semisync
from harness.config import delete_rule, memcached_cache, query_rule, set_rule, watch
from harness.waiting import holds_for
from marks import on, on_mariadb, on_mysql, with_memcached

pytestmark = with_memcached

PAIRS = int(os.environ.get("STOKER_SYNC_PAIRS", 400))
TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (0, 0), (1, 0), (2, 0), (3, 0)"
VALUES = set_rule("t", value="{v}", prefill=True)


def prepare(site, **settings):
    site.use_own_database()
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


@on("mariadb", "mysql-8.0", "mysql-8.4", "mysql-9.6")  # the build of 5.7 cannot load the plugin
def test_get_after_commit_never_finds_an_old_value(site):
    prepare(site)
    site.start(VALUES, delete_rule("t", "page:{id}", name="page"), query_rule(
        "query:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), interval="1ms", **{"as": "scalar"}), sync=True)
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
