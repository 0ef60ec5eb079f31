"""Two daemons, with a state directory each, and one lock."""
import signal
import time

from harness.config import delete_rule, memcached_cache, set_rule, source, source_among
from harness.process import suspend
from harness.waiting import wait_until
from marks import on_mariadb, with_memcached

pytestmark = with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)"
RULES = [set_rule("t", value="{v}", prefill=True), delete_rule("t", "page:{id}", name="pages")]


def start_pair(site, rules=RULES, first_caches=None, **settings):
    site.sql(TABLE)
    first = site.start(*rules, standby="shop", **settings, **({"caches": first_caches} if first_caches else {}))
    site.wait_settled()
    second = site.configure(*rules, standby="shop", **settings)
    second.launch()
    second.wait_logged("standing by")
    time.sleep(2)  # in which it reads the first's checkpoint; nothing shows that
    return first, second


def test_takeover_after_a_crash_misses_no_commit_and_keeps_the_cache_warm(site):
    site.db.run_script("outbox.sql")
    first, second = start_pair(site, outbox={"table": "stoker.outbox"})
    assert (second.get("/healthz")[0], second.get("/readyz")) == (200, (503, 'standing by for the lock "shop"\n'))
    assert "standing by" in second.command("resync").stderr
    site.cache.set_many({"page:1": "html", "page:3": "html"})
    suspend(first.process)
    site.sql("UPDATE t SET v = 1 WHERE id = 1; DELETE FROM t WHERE id = 2; CALL stoker.cache_set('note', 'x', 0)")
    first.kill()
    site.expect_settled({"t:1": "1", "t:2": None, "t:3": "0", "page:1": None, "page:3": "html", "note": "x"})


def test_frozen_daemon_is_replaced_and_deletes_its_late_writes_when_it_wakes(site):
    proxy = site.proxy_to(site.memcached)
    first, second = start_pair(site, first_caches=[memcached_cache(proxy.port)])
    proxy.freeze()
    site.sql("UPDATE t SET v = 1 WHERE id = 1")
    first.wait_status(lambda status: status["effects"], "the write to be in flight")
    suspend(first.process)
    try:
        site.sql("UPDATE t SET v = 2 WHERE id <= 2")
        second.wait_logged("active")
        site.expect_settled({"t:1": "2", "t:2": "2"})
        proxy.thaw()
        site.expect_eventually({"t:1": "1"})  # the late write
    finally:
        first.process.send_signal(signal.SIGCONT)
    first.wait_logged("standing by")
    site.expect_now({"t:1": None, "t:2": "2", "t:3": "0"})
    site.sql("UPDATE t SET v = 3")
    site.expect_settled({"t:1": "3"})


@on_mariadb
def test_one_daemon_is_active_after_the_lock_is_killed_and_a_standby_takes_new_rules(site):
    daemons = start_pair(site, rules=RULES[1:])
    for daemon in daemons:
        assert "reloaded" in daemon.reload(rules=[delete_rule("t", "new:{id}")])
    site.db.kill_connection(site.db.admin.value("SELECT IS_USED_LOCK('stoker:shop')"))
    daemons[0].wait_logged("lost the lock")
    active = wait_until(lambda: [each for each in daemons if each.get("/readyz")[0] == 200], "a daemon to be ready")
    site.daemon, = active
    site.cache.set("new:1", "html")
    site.sql("UPDATE t SET v = 1")
    site.expect_settled({"new:1": None})


@on_mariadb
def test_of_two_writable_servers_the_lock_is_sought_on_the_one_that_is_followed(site):
    other = site.new_database()
    other.connect().sql(TABLE)
    site.sql(TABLE)
    both = source_among(other.port, site.db.port)
    first = site.start(RULES[1])
    first.stop()
    first.configure(source=both, standby="shop")
    first.launch()
    assert str(site.db.port) in wait_until(lambda: first.logged("streaming from")[1:], "the second start")[0]
    site.configure(RULES[1], standby="shop", source=both).launch()
    assert "standing by" in site.daemon.wait_logged("standing by|active")[0] and not first.logged("lost the lock")


@on_mariadb
def test_dead_cache_does_not_keep_the_only_daemon_from_taking_the_lock_again(site):
    site.sql(TABLE)
    proxy = site.proxy_to(site.new_memcached())
    daemon = site.configure(RULES[0] | {"caches": ["pool", "dead"]}, standby="shop",
                            caches=[memcached_cache(site.cache.port), memcached_cache(proxy.port, name="dead")])
    daemon.start()  # a new rule writes to a cache only once it has seen the keys there
    proxy.close()
    site.sql("UPDATE t SET v = 1")
    site.expect_eventually({"t:1": "1"})
    site.db.kill_connection(site.db.admin.value("SELECT IS_USED_LOCK('stoker:shop')"))
    daemon.wait_logged("cannot delete")
    site.sql("UPDATE t SET v = 2")
    site.expect_eventually({"t:1": "2"})
    daemon.kill()


@on_mariadb
def test_wrong_password_ends_the_start(site):
    site.sql(TABLE)
    site.expect_refusal(1, "access denied", *RULES, standby="shop", source=source(site.db.port, password="wrong"))
