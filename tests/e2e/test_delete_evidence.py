"""What each rule has done, whether its deletes find keys, and the rules whose keys are not the application's."""
import re

import pytest
from test_check import check
from test_http import Origin

from harness.config import delete_rule, http_cache, memcached_cache, redis_cache, set_rule, watch
from harness.metrics import Metrics
from harness.redis_servers import LOGIN, Cluster, Node, RedisClient
from harness.servers import Twemproxy
from marks import on, on_mariadb, with_every_cache, with_memcached, with_redis

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT seq, 0 FROM seq_1_to_120"
USER = delete_rule("t", "user:{id}", name="user")
AUDITS = {"audit_interval": "20ms"}


def touch(site, count):
    site.sql(f"UPDATE t SET v = v + 1 WHERE id <= {count}")
    return site.wait_settled()


def deletes(status, index=0):
    counts = status["rules"][index]["deletes"]
    return counts["found"], counts["sampled"]


def expect_two_of_five(site, store):
    store("user:1", "v")
    store("user:4", "v")
    assert deletes(touch(site, 5)) == (2, 5)


@on_mariadb
@with_every_cache
def test_only_first_passes_count(site):
    site.sql(TABLE)
    daemon = site.start(USER, set_rule("t", name="stored"), late_fill_window="300ms")
    assert "seconds_since_change" not in daemon.status()["rules"][0]
    expect_two_of_five(site, site.cache.set)
    daemon.wait_status(lambda status: status["rules"][0]["writes"] == 15, "the late pass")
    site.cache.set("user:9", "v")
    assert daemon.command("resync").returncode == 0
    user, stored = daemon.status()["rules"]
    assert (user["changes"], user["writes"], user["deletes"]) == (5, 16, {"sampled": 5, "found": 2, "unmatched": False})
    assert stored["changes"] == 5 and "deletes" not in stored
    assert re.search(r"^user .* 5 +16 +\d+ s ago +2 of 5 ", daemon.command("status").stdout, re.M)
    metrics = Metrics(daemon)
    assert [metrics(f"rule_{name}_total", rule="user")
            for name in ("changes", "writes", "sampled_deletes", "found_deletes")] == [5, 16, 5, 2]


@on_mariadb
@with_memcached
def test_flood_is_sampled_and_a_quiet_rule_behind_it_is_counted_in_full(site):
    site.sql(TABLE + "; CREATE TABLE flood (id INT PRIMARY KEY)")
    site.start(USER, delete_rule("flood"))
    site.cache.set("user:2", "v")
    site.sql("BEGIN; INSERT INTO flood SELECT seq FROM seq_1_to_20000; UPDATE t SET v = 1 WHERE id <= 3; COMMIT")
    status = site.wait_settled()
    assert deletes(status) == (1, 3)
    assert status["rules"][1]["changes"] == 20000 and 200 <= deletes(status, 1)[1] < 1000


@on_mariadb
@with_memcached
def test_keys_that_a_lookup_finds_count(site):
    site.sql(TABLE)
    site.start({"name": "user", "key": "user:{id}", "action": "delete",
                "watch": [watch("t", lookup="SELECT id FROM t WHERE id = :id")]})
    expect_two_of_five(site, site.cache.set)


@on_mariadb
def test_deletes_count_in_a_cluster_that_publishes(site):
    site.sql(TABLE)
    node = Cluster([site.new_server(Node())]).nodes[0]
    node.add_user("+publish", "allchannels")
    site.start(USER, caches=[redis_cache(node.port, cluster=True, publish="news", **LOGIN)])
    expect_two_of_five(site, lambda key, value: node.ask("SET", key, value))


@on_mariadb
@with_memcached
def test_behind_a_proxy_deletes_count_and_rows_show_that_a_rule_is_right(site):
    site.sql(TABLE + "; CREATE TABLE u SELECT * FROM t; ALTER TABLE u ADD PRIMARY KEY (id)")
    proxy = site.new_server(Twemproxy(site.memcached.port))
    daemon = site.start(USER, delete_rule("u", "cold:{id}"), delete_rule("u", "typo:{id}", name="typo"),
                        caches=[memcached_cache(proxy.port)], **AUDITS)
    expect_two_of_five(site, site.cache.set)
    site.cache.set("cold:120", "v")
    site.sql("UPDATE u SET v = 1 WHERE id < 120")
    daemon.wait_logged('"typo".*may not match.*cannot be listed')
    assert len(daemon.status()["warnings"]) == 1


@on_mariadb
def test_http_cache_counts_once_it_has_told_of_a_miss(site):
    site.sql(TABLE)
    origin = site.new_server(Origin())
    site.start(delete_rule("t", "/users/{id}"), caches=[http_cache(origin.port)])
    assert "deletes" not in touch(site, 2)["rules"][0]
    origin.script.append((404, {}))
    assert deletes(touch(site, 1)) == (2, 3)


@on_mariadb
@with_every_cache
def test_typo_is_pointed_out_once_until_a_delete_finds_a_key(site):
    site.sql(TABLE)
    daemon = site.start(USER, **AUDITS)
    site.cache.set_many({f"users:{n}": "v" for n in range(1000, 1012)} | {"session:abc": "v", "post:1": "v"})
    touch(site, 3)
    warning, = daemon.wait_status(lambda status: status["warnings"], "a warning")["warnings"]
    assert re.search(r"none of 3 deletes .* has 12 keys like users:{id}; .*correct its key$", warning)
    assert Metrics(daemon)("rule_unmatched", rule="user") == 1
    report = daemon.command("status")
    assert report.returncode == 0 and warning in report.stdout
    touch(site, 30)
    daemon.wait_status(lambda status: "none of 33" in status["warnings"][0], "another look")
    assert len(daemon.logged("may not match")) == 1 and "100" not in "".join(daemon.logged("users:"))[30:]
    site.cache.set("user:1", "v")
    assert touch(site, 1)["warnings"] == []


@on_mariadb
@with_memcached
def test_cold_and_swept_rules_are_not_accused(site):
    site.sql(TABLE)
    site.cache.set_many({"swept:1": "v", "swepts:1": "v", "users:1": "v"})
    daemon = site.start(delete_rule("t", ["user:{id}", "seldom:{id}"]), delete_rule("t", "swept:{id}", name="swept"),
                        delete_rule("t", "rare:{id}", name="rare", seldom_cached=True),
                        delete_rule("t", "nothing:{id}", name="typo"), **AUDITS)
    site.cache.set("user:100", "v")
    touch(site, 30)
    daemon.wait_logged('"typo".*may not match.*no key like that')
    assert len(daemon.status()["warnings"]) == 1


LOOKALIKES = {  # a rule's key, a cached key, and what check makes of that
    "alpha:{id}": ("app-v2:alpha:7", 'like app-v2:alpha:{id}; .*set prefix = "app-v2:" in the cache$'),
    "bravo:{id}": ("bravo_7", "like bravo_{id}; .*correct its key"),
    "category:{id}": ("categories/7", "like categories/{id};"),
    "delta_item:{id}": ("DeltaItem:7", "like DeltaItem:{id};"),
    "ehco:{id}:v": ("echo:7:v", "like echo:{id}:v;"),
    "shop:foxtrot:{id}": ("foxtrot:7", "like foxtrot:{id};"),
    "golf:all": (":1:golf:all", 'set prefix = ":1:"'),
    "hotel:{id}": ("hotel:lobby", None),
    "india:{id}": ("westindia:7", None),
    "kilo:{id}": ("kilo:7:friends", None),
}


@on_mariadb
@with_memcached
def test_check_names_the_keys_that_look_like_a_rule(site):
    site.sql(TABLE)
    site.cache.set_many({cached: "v" for cached, _ in LOOKALIKES.values()})
    check(site, *(delete_rule("t", key, name=key) for key in LOOKALIKES)).expect(
        0, *(f"warning: .*fits {key}, .*{advice}" for key, (_, advice) in LOOKALIKES.items() if advice))


@on_mariadb
@with_redis
@pytest.mark.parametrize("rule", [USER, set_rule("t", "user:{id}")], ids=["delete", "set"])
def test_check_names_the_prefix_and_the_redis_database(site, rule):
    site.sql(TABLE)
    RedisClient(site.redis, db=1).set_many({f"laravel_cache_:user:{n}": "v" for n in (1, 2, 3)})
    check(site, rule).expect(0, 'warning: .*3 keys like .* set db = 1 and prefix = "laravel_cache_:" in the cache')
    check(site, rule, caches=[redis_cache(site.redis.port, db=1, prefix="laravel_cache_:")]).expect(0)


@on_mariadb
@with_memcached
def test_check_ignores_another_site_once_the_prefix_is_proven(site):
    site.sql(TABLE)
    site.cache.set_many({"ours:post:1": "v", "theirs:user:1": "v"})
    check(site, USER, delete_rule("t", "post:{id}"),
          caches=[memcached_cache(site.memcached.port) | {"prefix": "ours:"}]).expect(0)


@on("mariadb", "mysql-8.4")
@with_memcached
def test_check_asks_for_lower(site):
    site.sql("""CREATE TABLE u (name VARCHAR(20) PRIMARY KEY, code VARCHAR(20) COLLATE utf8mb4_bin) CHARSET utf8mb4;
                INSERT INTO u VALUES ('Ada', 'x'), ('Bob', 'y')""")
    plain = delete_rule("u", "user:{name}")
    check(site, plain, delete_rule("u", ["a:{name|lower}", "b:{code}"], name="fine")).expect(
        0, r"warning: .*name ignores letter case.* what users type, add \|lower to {name}")
    site.cache.set("user:Bob", "v")
    check(site, plain).expect(0)
    site.cache.set("user:ADA", "v")
    check(site, plain).expect(0, r"warning: .*1 of 2 cached keys, such as user:ADA, .*\|lower")


@on_mariadb
@with_memcached
def test_check_asks_for_no_lower_on_a_uuid(site):
    site.sql("CREATE TABLE u (id CHAR(32) PRIMARY KEY) CHARSET utf8mb4")
    check(site, delete_rule("u", "plain:{id|uuid}", name="plain"),
          delete_rule("u", "hashed:{'{id|uuid}:'|md5}")).expect(0)
