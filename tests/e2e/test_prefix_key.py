"""A prefix that holds the value of another key, as wp-memcached's holds its flush number."""
import json

import pytest

from harness import config
from harness.cache_client import CacheClient
from marks import on_mariadb, with_memcached, with_redis

with_remote_caches = pytest.mark.parametrize("cache_kind", ["memcached", "redis"])

NUMBER = "salt:_:wp_:flush_number"
PREFIX = {"prefix": "salt:{value}:wp_:", "prefix_key": NUMBER}
POSTS = "CREATE TABLE posts (id INT PRIMARY KEY, title TEXT); INSERT INTO posts VALUES (1, 'a'), (2, 'b')"
RULE = {"name": "posts", "table": "shop.posts", "key": "posts:{id}"}
EDIT = "UPDATE posts SET title = CONCAT(title, '!') WHERE id = 1"
OLD = "old"


def key(number, post=1):
    return f"salt:{number}:wp_:posts:{post}"


def start(site, *ports, rules=(RULE,), prefix=PREFIX, **settings):
    cache = getattr(config, f"{site.cache_kind}_cache")(*ports or [site.cache.port])
    site.start(*rules, caches=[{**cache, **prefix}], **settings)
    site.wait_settled()


def sampled_deletes(site):
    counts = site.wait_settled()["rules"][0]["deletes"]
    return counts["found"], counts["sampled"]


def shown_prefix(status):
    return status["caches"][0]["prefix"]


@on_mariadb
@with_remote_caches
def test_a_delete_goes_under_the_number_of_that_moment_and_a_flush_costs_no_resync(site):
    site.sql(POSTS)
    site.cache.set(NUMBER, "994")
    start(site, fill_window="0s")
    with site.no_resync():
        for number in range(995, 1005):
            site.cache.set_many({NUMBER: str(number), key(number): OLD, key(number, 2): OLD, key(number - 1): OLD})
            site.sql(EDIT)
            site.expect({key(number): None, key(number, 2): OLD, key(number - 1): OLD})
    assert sampled_deletes(site) == (10, 10)


@on_mariadb
@with_memcached
@pytest.mark.parametrize("missed", ["change", "first sweep"])
def test_keys_that_outlive_their_prefix_key_are_swept_when_the_number_comes_back(site, missed):
    site.sql(POSTS)
    if missed == "first sweep":
        site.cache.set(key(1), OLD)
    start(site)
    if missed == "change":
        site.cache.set(key(1), OLD)
        site.sql(EDIT)
        assert sampled_deletes(site) == (0, 1)
    site.daemon.wait_logged("prefix key", NUMBER, "is absent")
    with site.resync("posts", "the prefix has changed"):
        site.cache.set(NUMBER, "1")
    site.expect_now({key(1): None})


@on_mariadb
@with_memcached
def test_a_resync_reaches_the_keys_of_a_number_that_was_evicted(site):
    site.sql(POSTS)
    site.cache.set(NUMBER, "1")
    start(site)
    site.cache.set(key(1), OLD)
    site.cache.command(f"delete {NUMBER}")
    with site.resync("posts", "TRUNCATE"):
        site.sql("TRUNCATE posts")
    site.expect_now({key(1): None})


@on_mariadb
@with_memcached
def test_the_later_passes_follow_a_flush_that_comes_after_the_first(site):
    site.sql(POSTS)
    site.cache.set(NUMBER, "1")
    start(site, fill_window="500ms", late_fill_window="1500ms")
    site.sql(EDIT)
    site.wait_applied()
    site.cache.set_many({NUMBER: "2", key(2): OLD})
    site.expect_eventually({key(2): None})
    site.cache.set_many({NUMBER: "3", key(3): OLD})
    site.expect_eventually({key(3): None})


@on_mariadb
@with_remote_caches
def test_resyncs_and_restarts_keep_to_the_prefix_in_force(site):
    site.sql(POSTS)
    site.cache.set_many({NUMBER: "7", key(7): OLD, key(6): OLD, key(77): OLD, "salt:7:wp_:transient:1": OLD})
    start(site)
    site.expect_now({NUMBER: "7", key(7): None, key(6): OLD, key(77): OLD, "salt:7:wp_:transient:1": OLD})
    with site.daemon.stopped():
        site.cache.set_many({NUMBER: "8", key(8): OLD, key(8, 2): OLD})
        site.sql(EDIT)
    site.expect_settled({key(8): None, key(8, 2): OLD})
    assert site.daemon.resyncs() == {"posts": 0}
    assert shown_prefix(site.daemon.status()) == "salt:8:wp_:"
    assert "salt:8:wp_:" in site.daemon.command("status").stdout
    note, = json.loads(site.daemon.command("check", "--json").stdout)["notes"]
    assert "the prefix in force is salt:8:wp_:" in note
    with site.resync("posts", "TRUNCATE"):
        site.sql("TRUNCATE posts")
    site.expect_now({key(8, 2): None, key(6): OLD})


@on_mariadb
@with_memcached
def test_a_number_that_comes_back_has_its_keys_swept(site):
    site.sql(POSTS)
    site.cache.set(NUMBER, "1")
    start(site)
    site.cache.set_many({key(1): OLD, NUMBER: "2"})
    site.sql(EDIT)
    site.expect_settled({key(1): OLD})
    with site.resync("posts", "the prefix has changed"):
        site.cache.set(NUMBER, "1")
    site.expect_now({key(1): None})


@on_mariadb
@with_memcached
@pytest.mark.parametrize("prefix", [PREFIX, PREFIX | {"prefix_key": "salt:_:{scope}:flush"}], ids=["plain", "scoped"])
def test_a_number_that_comes_back_during_a_stop_has_its_keys_swept(site, prefix):
    number = prefix["prefix_key"].format(scope="posts")
    site.sql(POSTS)
    site.cache.set(number, "1")
    start(site, prefix=prefix, late_fill_window="0s")
    for old, new in ["12", "21"]:  # the second time, it is higher than the last, and yet not new
        site.cache.set(number, new)
        site.sql(EDIT)
        site.wait_settled()
        with site.daemon.stopped():
            site.cache.set_many({key(old): OLD, number: old})
        site.expect_eventually({key(old): None})


@on_mariadb
@with_memcached
def test_a_pool_whose_servers_disagree_restarts_with_no_resync(site):
    site.sql(POSTS)
    servers = [site.memcached.port, site.new_memcached().port]
    for port, number in zip(servers, "12"):
        CacheClient(port).set(NUMBER, number)
    start(site, *servers)
    site.daemon.restart()
    site.sql(EDIT)
    assert shown_prefix(site.wait_settled()) == "salt:2:wp_:"
    assert not site.daemon.logged("the prefix has changed")


@on_mariadb
@with_memcached
def test_a_pool_goes_by_its_highest_number_and_a_silent_server_holds_up_no_other(site):
    servers = [site.new_memcached(), site.new_memcached()]
    near, far = (CacheClient(server.port) for server in servers)
    proxy = site.proxy_to(servers[1])
    site.sql(POSTS)
    near.set(NUMBER, "99")
    start(site, near.port, proxy.port)
    far.command(f"set {NUMBER} 768 0 3", b"100")  # an integer, by the flags of PHP's Memcache
    for cache in near, far:
        cache.set_many({key(99): OLD, key(100): OLD})
    site.sql(EDIT)
    for cache in near, far:
        site.expect_settled({key(99): OLD, key(100): None}, cache)

    proxy.freeze()
    far.set(NUMBER, "101")
    near.set_many({key(100): OLD, key(101): OLD})
    site.sql(EDIT)
    site.expect_eventually({key(100): None}, near)
    proxy.thaw()
    site.expect_eventually({key(101): None}, near)
    site.daemon.wait_logged("resync", "the prefix has changed")


@on_mariadb
@with_memcached
def test_each_blog_has_a_number_of_its_own_and_so_has_a_new_one(site):
    site.sql("CREATE TABLE wp_2_posts (id INT PRIMARY KEY)")
    site.cache.set_many({"_:2:number": "20", "_:3:number": "30", "20:2:posts:9": OLD, "30:2:posts:9": OLD})
    start(site, rules=[{"table": "shop.wp_{blog}_posts", "key": "{blog}:posts:{id}"}],
          prefix={"prefix": "{value}:", "prefix_key": "_:{scope}:number"})
    site.expect_now({"20:2:posts:9": None, "30:2:posts:9": OLD})
    site.sql("CREATE TABLE wp_3_posts (id INT PRIMARY KEY)")
    site.wait_settled()
    site.cache.set_many({"_:2:number": "21", "21:2:posts:1": OLD, "30:3:posts:1": OLD, "21:3:posts:1": OLD})
    site.sql("INSERT INTO wp_2_posts VALUES (1); INSERT INTO wp_3_posts VALUES (1)")
    site.expect_settled({"21:2:posts:1": None, "30:3:posts:1": None, "21:3:posts:1": OLD})
    assert "the prefix in force is 30:, from _:3:number" in site.daemon.command("check").stdout
    site.sql("CREATE TABLE wp_4_posts (id INT PRIMARY KEY); INSERT INTO wp_4_posts VALUES (1)")
    site.wait_settled()
    with site.no_resync():
        site.cache.set_many({"_:4:number": "40", "40:4:posts:2": OLD})
        site.sql("INSERT INTO wp_4_posts VALUES (2)")
        site.expect_settled({"40:4:posts:2": None})


@on_mariadb
@with_redis
def test_a_scope_from_a_row_stays_text_in_the_status(site):
    site.sql(POSTS)
    site.cache.set("n:a\nb", "5")
    start(site, rules=[{**RULE, "key": "{title}:post"}], prefix={"prefix": "{value}:", "prefix_key": "n:{scope}"})
    site.sql("INSERT INTO posts VALUES (3, 'a\\nb')")
    site.wait_settled()
    assert "5:a\\x0ab in cache" in site.daemon.command("status").stdout


@on_mariadb
@with_memcached
def test_deletes_wait_while_the_value_is_unusable_and_stoker_is_unhealthy(site):
    site.sql(POSTS)
    start(site)
    assert f"the prefix key {NUMBER} is absent" in site.daemon.command("check").stdout
    site.cache.set_many({NUMBER: "1 x\r\nflush_all", key(5): OLD})
    site.sql(EDIT)
    assert "cannot stand in a prefix" in site.daemon.wait_status(
        lambda status: status["caches"][0]["problem"], "a problem")["caches"][0]["problem"]
    site.daemon.wait_http("/healthz", 503)
    site.cache.set(NUMBER, "5")
    site.expect({key(5): None})


@on_mariadb
@with_memcached
def test_a_prefix_key_that_cannot_work_is_refused(site):
    cache = config.memcached_cache(site.cache.port)
    for prefix, rule, message in [
            ({"prefix": "{value}:"}, RULE, "add prefix_key"),
            ({"prefix": "wp:", "prefix_key": "n"}, RULE, "where that key's value goes"),
            ({"prefix": "{value}", "prefix_key": "n:{scope}"}, RULE, "must mark where {value} ends"),
            (PREFIX, {**RULE, "action": "set", "columns": "*"}, "delete rules only")]:
        site.expect_refusal(2, message, rule, caches=[{**cache, **prefix}])
