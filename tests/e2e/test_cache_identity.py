"""What a cache's restart, flush or failover calls for, and what only looks like one."""

import pytest

from harness.config import delete_rule, memcached_cache, redis_cache, set_rule
from harness.ports import HOST
from harness.process import run
from harness.proxy import Disguise
from harness.redis_servers import Cluster, Node, Redis, RedisClient
from harness.waiting import wait_until
from marks import on_mariadb, with_every_cache, with_memcached, with_redis

pytestmark = on_mariadb

RULES = set_rule("t", value="{v}", prefill=True), delete_rule("t", "page:{id}", name="page")
PREFILLED = {f"t:{row_id}": "new" for row_id in range(10)}
WARM = PREFILLED | {"page:1": "warm"}
OLD = dict.fromkeys(WARM, "old")
REPAIRED = PREFILLED | {"page:1": None}
# As Dragonfly's source has it: no run_id, and no section named "default".
AS_DRAGONFLY = {"requests": {b"\r\ndefault\r\n": b"\r\nnothing\r\n"}, "replies": {b"\nrun_id:": b"\nxxx_xx:"}}


def start(site, **settings):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    site.insert("t", ((row_id, "new") for row_id in range(10)))
    site.start(*RULES, **settings)
    site.wait_settled()


def start_warm(site, **settings):
    start(site, **settings)
    site.cache.set("page:1", "warm")


def wait_for_more(count, number):
    before = count()
    wait_until(lambda: count() >= before + number, "stoker to probe the cache")


def wait_probed(redis):
    """A probe ends with a SCAN, so the second from now began after now."""
    wait_for_more(lambda: redis.connect().info("commandstats").get("cmdstat_scan", {"calls": 0})["calls"], 2)


def back_up(redis):
    before = redis.connect().info()["master_replid"]
    run(["redis-cli", "-h", HOST, "-p", redis.port, "--rdb", redis.directory / "backup"])
    assert redis.connect().info()["master_replid"] != before


@with_redis
def test_what_leaves_the_database_alone_causes_nothing(site):
    start_warm(site)
    wait_probed(site.redis)
    for steps in [("SWAPDB 3 4", ), ("FLUSHDB", "REPLICAOF NO ONE"), ("CONFIG RESETSTAT", )]:
        with site.no_resync():
            other = site.redis.connect(db=3)
            other.set("session", "x")
            for step in steps:
                other.execute_command(*step.split())
            if "SWAPDB 3 4" in steps:
                back_up(site.redis)
            wait_probed(site.redis)
    site.expect_now(WARM)
    assert not site.daemon.logged("flushed")


@with_redis
def test_what_leaves_the_database_alone_while_stopped_causes_nothing(site):
    start_warm(site)
    for step in "SWAPDB 3 4", "FLUSHDB", "CONFIG RESETSTAT":
        wait_probed(site.redis)
        site.daemon.stop()
        site.redis.connect(db=3).execute_command(*step.split())
        if step == "FLUSHDB":
            back_up(site.redis)
        site.daemon.start()
        site.expect_settled(WARM)
        assert not site.daemon.logged("flushed")


@with_redis
@pytest.mark.parametrize("step, expected", [("SWAPDB 0 1", REPAIRED), ("FLUSHDB", PREFILLED)])
def test_swap_or_flush_of_the_database_while_stopped_is_repaired(site, step, expected):
    start_warm(site)
    RedisClient(site.redis, db=1).set_many(OLD)
    wait_probed(site.redis)
    site.daemon.stop()
    site.redis.ask(*step.split())
    site.cache.set("other", "x")
    site.daemon.start()
    site.expect_settled(expected)


@with_every_cache
def test_flush_is_refilled_and_deletes_nothing(site):
    """The application fills more keys at once than were flushed, and the server's counters are reset."""
    start(site)
    pages = {f"page:{number}": "fresh" for number in range(20)}
    with site.no_resync():
        if site.cache_kind == "redis":
            site.cache.redis.pipeline().flushdb().mset(pages).config_resetstat().execute()
        else:
            site.cache.command("flush_all")
            site.cache.command("stats reset")
            site.cache.set_many(pages)
        site.expect_eventually(PREFILLED)
    site.expect_now(pages)


@with_redis
def test_swap_with_an_old_copy_is_resynced(site):
    start_warm(site)
    RedisClient(site.redis, db=1).set_many(OLD)
    wait_probed(site.redis)
    with site.resync("page", "cache"):
        site.redis.ask("SWAPDB", 0, 1)
    site.expect_settled(REPAIRED)


@with_redis
@pytest.mark.parametrize("hidden_by", ["CONFIG RESETSTAT", "DEBUG CHANGE-REPL-ID"])
def test_time_as_a_replica_is_resynced(site, hidden_by):
    """Each of the two signs is enough. The second command does what Redis does an hour after its last replica."""
    site.redis = site.new_server(Redis("--enable-debug-command", "yes"))
    start_warm(site)
    site.daemon.stop()
    master = site.new_server(Redis())
    RedisClient(master).set_many(OLD)
    site.redis.ask("REPLICAOF", HOST, master.port)
    site.redis.wait_in_sync()
    site.redis.ask("REPLICAOF", "NO", "ONE")
    site.redis.ask(*hidden_by.split())
    site.daemon.start()
    site.expect_settled(REPAIRED)


def test_backup_and_flush_of_a_cluster_master_delete_nothing(site):
    site.cache = cluster = Cluster([site.new_server(Node()) for _ in range(2)])
    start(site, caches=[redis_cache(cluster.nodes[0].port, cluster=True)])
    with site.no_resync():
        back_up(cluster.nodes[0])
        cluster.nodes[1].ask("FLUSHALL")
        site.expect_eventually(PREFILLED)
        wait_probed(cluster.nodes[0])
    site.daemon.stop()
    back_up(cluster.nodes[1])
    site.daemon.start()
    assert not any(site.daemon.resyncs().values())


@with_redis
def test_server_without_a_run_id_restarts_from_an_old_snapshot(site):
    site.cache.set_many(OLD)
    site.redis.ask("SAVE")
    start_warm(site, caches=[redis_cache(site.new_server(Disguise(site.redis, **AS_DRAGONFLY)).port)])
    with site.resync("page", "cache"):
        site.redis.restart()
    site.expect_settled(REPAIRED)


@pytest.mark.parametrize("cache_kind", ["memcached", "redis"])
def test_server_whose_restart_cannot_be_seen_is_refused(site):
    hidden = {name: name[:1] + name[1:].upper() for name in [b"\nrun_id:", b"\nmaster_replid:", b" uptime "]}
    port = site.new_server(Disguise(site.cache, replies=hidden)).port
    site.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    result = site.configure(RULES[1], caches=[memcached_cache(port) | {"type": site.cache_kind}]).command("check")
    assert result.returncode == 1 and "could not see it restart" in result.stdout


@with_memcached
def test_reset_statistics_and_a_refused_flush_cause_nothing(site):
    site.memcached = site.new_memcached(16, "-F")
    site.cache.command("flush_all")
    relay = site.new_server(Disguise(site.memcached))
    start_warm(site, caches=[memcached_cache(relay.port)])
    with site.no_resync():
        for command in "flush_all", "stats reset":
            site.cache.command(command)
            wait_for_more(lambda: sum(b"STAT pid" in piece for piece in relay.passed), 2)
    site.expect_now(WARM)
    assert not site.daemon.logged("flushed")


@with_memcached
@pytest.mark.parametrize("reason", ["older than memcached 1.6.9", "is a proxy", "-X", "LRU crawler"])
def test_memcached_that_cannot_list_its_keys(site, reason):
    """Like a server before 1.6.9, the disguised one takes "hash" for a bad slab class."""
    site.memcached = site.new_memcached(16, *{"-X": ["-X"], "LRU crawler": ["-o", "no_lru_crawler"]}.get(reason, []))
    replies = {"older than memcached 1.6.9": {b"STAT version ": b"STAT version 1.5.22-"},
               "is a proxy": {b"STAT maxconns": b"STAT proxy_enabled yes\r\nSTAT maxconns"}}.get(reason)
    relay = site.new_server(Disguise(site.memcached, replies and {b"metadump hash": b"metadump none"}, replies))
    site.cache.set_many(OLD)
    start(site, caches=[memcached_cache(relay.port)])
    site.expect_now(REPAIRED)
    assert site.daemon.logged(reason, "cannot be listed")
    assert "cannot be listed" in site.daemon.command("check").stdout
    assert site.daemon.verify().returncode == 0
