"""Lost, frozen and contested connections, on both sides of the daemon."""
from harness.cache_client import CacheClient
from harness.config import embedded_cache, memcached_cache, set_rule, source
from harness.ports import reserve_port
from harness.waiting import holds_for, wait_until
from marks import on, on_all_servers, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"
FROZEN_SOURCE_LIMIT = 15


def start_through_proxy(site, rule):
    proxy = site.proxy_to(site.db)
    site.start(rule, source=source(proxy.port))
    return proxy


def newest_stream(site):
    return site.db.admin.value("SELECT MAX(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")


@on_all_servers
def test_stream_cut_inside_a_transaction(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, body MEDIUMTEXT)")
    proxy = start_through_proxy(site, set_rule("t"))
    with site.no_resync():
        proxy.cut_after(150_000)
        site.sql("BEGIN; INSERT INTO t VALUES (1, REPEAT('a', 100000)); INSERT INTO t VALUES (2, REPEAT('b', 100000));"
                 "COMMIT")
        site.expect(site.selected())
    assert any(link.was_cut_short for link in proxy.links)


def test_outage_of_the_source_is_unhealthy_and_loses_nothing(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 1)")
    proxy = start_through_proxy(site, set_rule("t", prefill=True))
    with site.no_resync():
        proxy.close()
        site.daemon.wait_http("/healthz", 503)
        site.sql("UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2")
        proxy.open()
        site.expect({"t:1": '{"id":1,"v":2}', "t:2": None})
    site.daemon.wait_http("/healthz", 200)


def test_source_that_is_down_at_start_is_retried(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1)")
    proxy = site.proxy_to(site.db)
    proxy.close()
    site.configure(set_rule("t", prefill=True), source=source(proxy.port)).launch()
    site.daemon.wait_http("/healthz", 503)
    site.daemon.wait_http("/readyz", 503)
    proxy.open()
    site.daemon.wait_ready()
    site.expect_now({"t:1": '{"id":1,"v":1}'})


@on("mariadb", "mysql-8.0", "mysql-8.4")
def test_source_restart(site):
    site.use_own_database()
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 1)")
    site.start(set_rule("t", prefill=True))
    site.db.stop()
    site.db.start()
    site.use(site.db)
    site.sql("UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2")
    site.expect_settled({"t:1": '{"id":1,"v":2}', "t:2": None})


def test_half_open_source_is_noticed_and_left(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1)")
    proxy = start_through_proxy(site, set_rule("t", prefill=True))
    proxy.freeze()
    site.sql("UPDATE t SET v = 2")
    wait_until(lambda: site.daemon.get("/healthz")[0] == 503, "an unhealthy daemon", FROZEN_SOURCE_LIMIT)
    proxy.freeze(new_connections_too=False)
    site.expect_settled({"t:1": '{"id":1,"v":2}'})


def test_idle_link_is_kept(site):
    site.sql(TABLE)
    site.start(set_rule("t"))
    stream = newest_stream(site)
    holds_for(FROZEN_SOURCE_LIMIT + 1, lambda: site.daemon.get("/healthz")[0] == 200, "the daemon is healthy")
    assert newest_stream(site) == stream


def test_connections_killed_by_the_server_are_reopened(site):
    site.sql(TABLE)
    site.start(set_rule("t"))
    for (thread,) in site.sql("SELECT id FROM information_schema.processlist WHERE user = 'stoker'"):
        site.db.kill_connection(thread)
    site.sql("INSERT INTO t VALUES (1, 1); SET binlog_row_image = MINIMAL; UPDATE t SET v = 2")
    site.expect_settled({"t:1": '{"id":1,"v":2}'})


@on_all_servers
def test_server_id_clash_is_named_and_causes_no_resync(site):
    site.sql(TABLE)
    first = site.start(set_rule("t"), source=source(site.db.port, server_id=77))
    resyncs = first.resyncs()
    second = site.configure(set_rule("t"), source=source(site.db.port, server_id=77),
                            caches=[embedded_cache(reserve_port())])
    second.launch()
    site.sql("INSERT INTO t VALUES (1, 1)")
    first.wait_logged("server_id")
    second.stop()
    first.wait_settled(site.db)
    site.expect_now({"t:1": '{"id":1,"v":1}'})
    assert first.resyncs() == resyncs


def test_default_server_ids_do_not_clash(site):
    site.sql(TABLE)
    first = site.start(set_rule("t"))
    other_cache = CacheClient(reserve_port())
    site.start(set_rule("t"), caches=[embedded_cache(other_cache.port)])
    site.sql("INSERT INTO t VALUES (1, 1)")
    first.wait_applied(site.db)
    site.expect({"t:1": '{"id":1,"v":1}'})
    site.expect({"t:1": '{"id":1,"v":1}'}, other_cache)
    assert not first.logged("server_id", "clash|same|another")


@with_memcached
def test_writes_that_the_cache_never_acknowledged_are_sent_again(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 1)")
    proxy = site.proxy_to(site.memcached)
    site.start(set_rule("t", prefill=True), caches=[memcached_cache(proxy.port)])
    checkpoint = site.wait_settled()["checkpoint"]
    proxy.freeze()
    site.sql("UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2")
    site.daemon.wait_status(lambda status: status["rows"] >= 2, "the rows to arrive")
    holds_for(0.6, lambda: site.daemon.status()["checkpoint"] == checkpoint, "the checkpoint waits for the cache")
    proxy.cut()
    site.expect_settled({"t:1": '{"id":1,"v":2}', "t:2": None})


@with_memcached
def test_outage_of_the_cache_is_unhealthy_and_loses_nothing(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 1)")
    proxy = site.proxy_to(site.memcached)
    site.start(set_rule("t", prefill=True), caches=[memcached_cache(proxy.port)])
    proxy.close()
    site.sql("UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2")
    site.daemon.wait_http("/healthz", 503)
    site.daemon.wait_status(lambda status: not status["caches"][0]["up"], "the cache to be shown as down")
    proxy.open()
    site.expect_settled({"t:1": '{"id":1,"v":2}', "t:2": None})
    site.daemon.wait_http("/healthz", 200)


@with_memcached
def test_cache_that_is_down_at_start_is_retried(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1)")
    site.memcached.kill()
    site.configure(set_rule("t", prefill=True)).launch()
    site.daemon.wait_http("/healthz", 503)
    site.memcached.start()
    site.daemon.wait_ready()
    site.expect_now({"t:1": '{"id":1,"v":1}'})


def test_frozen_cache_does_not_hold_up_another(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    proxy = site.proxy_to(site.memcached)
    site.start(set_rule("t", prefill=True, caches=["local", "pool"]), ledger_memory="1MB",
               caches=[embedded_cache(site.cache.port, memory="128MB"), memcached_cache(proxy.port)])
    proxy.freeze()
    for first in range(0, 3000, 100):
        site.insert("t", ((row_id, "x" * 10000) for row_id in range(first, first + 100)))
    expected = site.selected()
    site.expect_eventually({b"t:2999": expected[b"t:2999"]})
    proxy.cut()
    site.expect_settled(expected)
    site.expect_now(expected, CacheClient(site.memcached.port))
