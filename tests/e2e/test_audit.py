"""The audit finds wrong keys and orphans, repairs them, and says where they came from."""
from harness.config import delete_rule, query_rule, set_rule, watch
from harness.waiting import wait_until
from marks import on_mariadb, with_every_cache, with_memcached, with_redis

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)"
STORED = set_rule("t", value="{v}", prefill=True)


def start(site, *rules, **settings):
    return site.start(*rules, **{"audit_interval": "20ms", "late_fill_window": "0s", **settings})


def wait_audited(site, keys, counter="checked"):
    wanted = site.daemon.status()["audit"][counter] + keys
    return site.daemon.wait_status(lambda status: status["audit"][counter] >= wanted, "some audits")["audit"]


def cause_of(site, damage, expected):
    """The causes that the audit names, once it has repaired the damage."""
    before = wait_audited(site, 12)
    damage()
    site.expect_eventually(expected)
    audit = site.daemon.status()["audit"]
    assert audit["checked"] - audit["consistent"] == before["checked"] - before["consistent"] + 1
    return audit["finding"].partition("likely cause is ")[2].split("; or ")


@on_mariadb
@with_every_cache
def test_orphan_is_deleted_and_other_keys_are_not(site):
    site.sql(TABLE)
    daemon = start(site, STORED)
    site.cache.set("t:3:session", "theirs")
    cause, = cause_of(site, lambda: site.db.unlogged("DELETE FROM shop.t WHERE id = 3"),
                      {"t:3": None, "t:2": "0", "t:3:session": "theirs"})
    assert "sql_log_bin=0" in cause
    assert daemon.logged("1 of them with no row") and cause in daemon.command("status").stdout


@with_memcached
def test_causes_are_told_apart(site):
    site.sql(TABLE)
    start(site, STORED)
    cause, = cause_of(site, lambda: site.db.unlogged("UPDATE shop.t SET v = 5 WHERE id = 1"), {"t:1": "5"})
    assert "sql_log_bin=0" in cause
    cause, = cause_of(site, lambda: site.cache.set("t:2", "junk"), {"t:2": "0"})
    assert "another writer" in cause
    site.sql("UPDATE t SET v = 1 WHERE id = 3")
    site.wait_settled()
    cause, = cause_of(site, lambda: site.cache.set("t:3", "0"), {"t:3": "1"})
    assert "later than late_fill_window" in cause


@with_memcached
def test_old_value_may_come_from_a_replica_that_is_not_listed(site):
    site.use_own_database()
    site.sql(TABLE)
    replication = site.new_replica("--report-host=replica")
    start(site, STORED)
    wait_audited(site, 12)
    site.sql("UPDATE t SET v = 1 WHERE id = 3")
    replication.catch_up()
    site.wait_settled()
    assert "not among the readers" in cause_of(site, lambda: site.cache.set("t:3", "0"), {"t:3": "1"})[0]
    assert "more replicas (1) than readers lists (0)" in site.daemon.command("check").stdout


@on_mariadb
@with_memcached
def test_stale_key_may_come_from_a_watch_that_is_taken_on_trust(site):
    site.sql(TABLE)
    start(site, query_rule("from:{id}", "SELECT SUM(v) FROM t WHERE id >= :id", watch("t"), prefill=True,
                           keys="SELECT id FROM t", **{"as": "scalar"}))
    assert "more replicas" not in site.daemon.command("check").stdout
    causes = cause_of(site, lambda: site.sql("UPDATE t SET v = 5 WHERE id = 2"), {"from:1": "5", "from:2": "5"})
    assert "a watch in the config" in causes[-1]


@on_mariadb
@with_memcached
def test_key_is_left_to_its_late_pass(site):
    site.sql(TABLE)
    start(site, STORED, late_fill_window="60s")
    site.sql("UPDATE t SET v = 1 WHERE id = 3")
    site.wait_settled()
    site.cache.set("t:3", "0")
    cause_of(site, lambda: site.cache.set("t:2", "junk"), {"t:2": "0", "t:3": "0"})


@on_mariadb
@with_every_cache
def test_delete_rule_loses_an_orphan_and_keeps_a_cached_miss(site):
    site.sql(TABLE)
    start(site, delete_rule("t"))
    site.cache.set_many({"t:1": "one", "t:2": "two", "t:3": "three", "t:404": "none"})
    wait_audited(site, 6)
    site.sql("DELETE FROM t WHERE id = 2")
    site.wait_settled()
    site.cache.set("t:2", "none")
    cause, = cause_of(site, lambda: site.db.unlogged("DELETE FROM shop.t WHERE id = 3"), {"t:3": None})
    assert "sql_log_bin=0" in cause
    wait_audited(site, 4, "rowless")
    site.expect_now({"t:1": "one", "t:2": "none", "t:404": "none"})


@on_mariadb
@with_redis
def test_key_in_another_spelling_is_deleted(site):
    site.sql("CREATE TABLE u (name VARCHAR(20) PRIMARY KEY); INSERT INTO u VALUES ('Ada')")
    daemon = start(site, delete_rule("u", "user:{name}"))
    site.cache.set_many({"user:Ada": "v", "user:nobody": "none"})
    cause, = cause_of(site, lambda: site.cache.set("user:ADA", "v"),
                      {"user:ADA": None, "user:Ada": "v", "user:nobody": "none"})
    assert "|lower" in cause and "ADA" not in daemon.log


@on_mariadb
@with_redis
def test_many_keys_in_another_spelling_do_not_pass_for_cached_misses(site):
    site.sql("CREATE TABLE u (name VARCHAR(20) PRIMARY KEY); INSERT INTO u SELECT CONCAT('Ada', seq) FROM seq_1_to_50")
    daemon = start(site, delete_rule("u", "user:{name}"))
    keys = [f"user:ada{n}" for n in range(1, 51)]
    site.cache.set_many(dict.fromkeys(keys, "v"))
    site.expect_eventually(dict.fromkeys(keys))
    assert daemon.status()["audit"]["rowless"] == 0


@on_mariadb
@with_memcached
def test_one_listing_lasts_for_many_rounds(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT seq, 0 FROM seq_1_to_5000")
    start(site, STORED)
    wait_audited(site, 200)
    listings = site.cache.stat("lru_crawler_starts")
    wait_audited(site, 3000)
    assert site.cache.stat("lru_crawler_starts") <= listings + 1


@on_mariadb
@with_memcached
def test_rule_that_awaits_the_repeat_of_a_resync_is_not_counted_as_right(site):
    site.sql(TABLE)
    start(site, STORED, late_fill_window="60s")
    with site.resync("t_rule", "ALTER"):
        site.sql("ALTER TABLE t MODIFY v BIGINT UNSIGNED")
    checked = site.daemon.status()["audit"]["checked"]
    reads = site.cache.stat("cmd_get")
    wait_until(lambda: site.cache.stat("cmd_get") > reads + 12, "the audit to look at t")
    assert site.daemon.status()["audit"]["checked"] == checked
