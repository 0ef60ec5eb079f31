"""`init --preset`: how it finds installs and their keys, and what it makes of a preset's file."""
import redis

from harness.commands import run_in
from harness.ports import HOST, address
from harness.redis_servers import LOGIN, Cluster, Node, Redis
from harness.wordpress import start_from_preset
from marks import on_mariadb, with_memcached, with_redis

pytestmark = on_mariadb

FORUM = """%format 1
%application A forum
%tables topics settings
%key $(table_prefix)settings
%proof SELECT 'url=', CONCAT('url=', url, ';') FROM `$(database)`.$(table_prefix)settings
%advice Open a page.
%caches
  { name = "$(name)cache"; $(cache) prefix = "$(prefix)"; },
%rules
  { name = "$(name)topics"; table = "$(database).$(table_prefix)topics"; caches = "$(name)cache";
    key = "$(table_prefix)topic:{id}"; },
"""


def add_forum(site, tables, url):
    site.sql(f"CREATE TABLE {tables}topics (id INT PRIMARY KEY); CREATE TABLE {tables}settings (url TEXT);"
             f"INSERT INTO {tables}settings VALUES ('{url}')")
    (site.directory / "forum.preset").write_text(FORUM)


def init(site, *options, status=0):
    result = run_in(site.directory, "init", "--port", site.db.port, "--output", "-", *options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr


def init_forum(site, *options, status=0):
    return init(site, "--preset", "forum.preset", f"--{site.cache_kind}", address(site.cache.port), *options,
                status=status)


@with_redis
def test_each_install_gets_its_own_keys_among_those_of_other_sites(site):
    site.sql("CREATE DATABASE other")
    for tables, url in ("a_", "a"), ("b_", "b"), ("other.a_", "c"), ("cold_", "d"):
        add_forum(site, tables, url)
    fifth = site.redis.connect(db=5)
    site.cache.set_many({"one:a_settings": "url=a;", "stranger:a_settings": "url=aa;", "b_settings": "compressed"})
    fifth.set("${two}:a_settings", "url=c;")
    assert start_from_preset(site, "--preset", "forum.preset") == [
        {"database": "other", "table_prefix": "a_", "prefix": "${two}:", "redis_db": 5},
        {"database": "shop", "table_prefix": "a_", "prefix": "one:", "redis_db": 0},
        {"database": "shop", "table_prefix": "b_", "prefix": "", "redis_db": 0},
        {"database": "shop", "table_prefix": "cold_", "left_out": "the cache has none of its keys"}]
    site.cache.set_many({"one:a_topic:1": "old", "stranger:a_topic:1": "kept", "b_topic:1": "old"})
    fifth.set("${two}:a_topic:1", "old")
    site.sql("INSERT INTO a_topics VALUES (1); INSERT INTO b_topics VALUES (1); INSERT INTO other.a_topics VALUES (1)")
    site.expect({"one:a_topic:1": None, "stranger:a_topic:1": "kept", "b_topic:1": None})
    assert fifth.get("${two}:a_topic:1") is None
    assert "a_*" not in init_forum(site, "--table", "b_topics")


@with_redis
def test_the_keys_are_found_in_a_cluster(site):
    add_forum(site, "", "a")
    cluster = Cluster([site.new_server(Node()) for _ in range(2)])
    redis.RedisCluster(HOST, cluster.nodes[0].port).set("x:settings", "url=a;")
    for node, options in zip(cluster.nodes, [[], ["--client", "laravel"]]):  # a cluster has no database 1
        said = init(site, "--preset", "forum.preset", "--redis", address(node.port), *options)
        assert 'with the prefix "x:"' in said


@with_redis
def test_the_password_of_a_cache_comes_from_the_environment_and_is_not_written_down(site):
    add_forum(site, "", "a")
    server = site.new_server(Redis())
    server.ask("SET", "x:settings", "url=a;")
    server.add_user("+select")
    server.ask("CONFIG", "SET", "requirepass", "hush")
    command = "init", "--port", site.db.port, "--output", "-", "--preset", "forum.preset"
    command += "--redis", address(server.port)
    assert run_in(site.directory, *command).returncode == 1
    for options, password in ((), "hush"), (("--cache-user", LOGIN["user"]), LOGIN["password"]):
        result = run_in(site.directory, *command, *options, STOKER_CACHE_PASSWORD=password)
        assert result.returncode == 0 and 'with the prefix "x:"' in result.stderr, result.stderr
        assert '"${STOKER_CACHE_PASSWORD}"' in result.stdout and password not in result.stdout + result.stderr
    assert "STOKER_CACHE_PASSWORD" in init_forum(site, "--cache-user", "ada", status=2)
    refusal = run_in(site.directory, "init", "--memcached", address(server.port), STOKER_CACHE_PASSWORD="hush")
    assert refusal.returncode == 2 and "give --cache-user" in refusal.stderr


@with_memcached
def test_init_does_not_guess_where_the_keys_are(site):
    add_forum(site, "", "a")
    assert "has none of its keys. Open a page." in init_forum(site, status=1)
    site.cache.set("x:settings", "url=b;")
    assert 'only the keys of other sites, or ones that are out of date: prefix "x:"' in init_forum(site, status=1)
    site.cache.set_many({"y:settings": "compressed", "z:settings": "compressed"})
    assert "several sets of keys" in init_forum(site, status=1)
    assert 'shop.* has keys with the prefix "y:"' in init_forum(site, "--prefix", "y:")


@with_redis
def test_a_preset_is_read_as_editors_save_it(site):
    add_forum(site, "", "a")
    site.cache.set("x:settings", "url=a;")
    (site.directory / "forum.preset").write_text(
        "\ufeff" + FORUM.replace("\n", " \t\r\n").replace("%caches", "\r%caches"))
    assert 'with the prefix "x:"' in init_forum(site)


@with_redis
def test_a_mistake_in_a_preset_is_named_with_its_line(site):
    add_forum(site, "", "a")
    for old, new, message in [
            ("%format 1", "%format 2", "has format 2, and this stoker reads format 1"),
            ("%format 1\n", "", "its first line must be %format 1"),
            ("%tables topics settings\n", "", "add %application and %tables"),
            ("topics settings", "topics absent", "sees no tables of A forum"),
            ("%rules", "%rules\0", "has a NUL byte"),
            ("%advice", "%advise", "forum.preset:6: there is no directive %advise"),
            ("%caches", "%if redis", "forum.preset:7: this has no %end"),
            ("%caches", "%end", "forum.preset:7: this %end belongs to no %if"),
            ("%caches", "%#", "forum.preset:8: put %caches or %rules before this line"),
            ("$(cache)", "$(cash)", "forum.preset:8: $(cash) is not set"),
            ("%rules", "%block a\n%use a\n%end\n%use a", "does one use itself?")]:
        (site.directory / "forum.preset").write_text(FORUM.replace(old, new))
        assert message in init_forum(site, status=2)
    assert "--preset takes wordpress, or the path" in init(site, "--preset", "wordpres", "--redis", "unused", status=2)
    assert "either --redis or --memcached" in init(site, "--preset", "wordpress", status=2)
