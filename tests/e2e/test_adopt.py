"""stoker init --adopt: delete rules for the keys that an application has, and for no others."""
import hashlib
import json
import random
import uuid

import pytest

import clients
from harness.commands import run_in
from harness.ports import HOST, address
from harness.redis_servers import Cluster, Node, RedisClient
from marks import on_mariadb, with_memcached, with_redis
from test_init import init

IDS = range(1, 61)
WORDS = "amber birch cedar delta ember fjord grove heron islet jade kelp lotus".split()


def slug(n):
    return f"{WORDS[n % 12]}-{WORDS[n // 12]}" + ("-10" if n % 7 == 0 else "")


def email(n):
    return f"{WORDS[n % 12]}.{WORDS[n // 12]}@Example.com"


def guid(n):
    return uuid.UUID(bytes=hashlib.md5(b"%d" % n).digest(), version=4)


def token(n):
    return "".join(random.Random(n).choices("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", k=40))


def title(n):
    return f"On {slug(n)} at last"


def create_tables(site):
    site.sql("CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(80) UNIQUE, name VARCHAR(40));"
             "CREATE TABLE blog_post (id INT PRIMARY KEY, user_id INT, slug VARCHAR(80) UNIQUE, title TEXT)")
    site.insert("users", ((n, email(n), f"Person {n} Smith") for n in IDS))
    site.insert("blog_post", ((n, n % 5 + 1, slug(n), title(n)) for n in IDS))


def keys(template, value="x", ids=IDS):
    """Each of the two is a function of the row's number, or text with {} for it."""
    return {(template(n) if callable(template) else template.format(n)):
            value(n) if callable(value) else value.format(n) for n in ids}


def adopt(site, *options):
    """Returns init's summary, once its config has passed the check under its default name."""
    daemon = site.new_daemon()
    daemon.config_path = site.directory / "stoker.conf"
    daemon.config_path.unlink(missing_ok=True)
    summary = json.loads(init(site, "--adopt", "--json", "--admin", address(daemon.admin_port), *options).stdout)
    checked = run_in(site.directory, "check")
    assert checked.returncode == 0, checked.stdout
    return summary


def rules_of(summary):
    return {rule["key"]: rule["table"] for rule in summary["adopted"]}


def reasons_of(summary):
    return {other["shape"]: other["left_out"] for other in summary["others"]}


@with_memcached
def test_each_spelling_of_a_field_is_adopted_and_then_follows_its_row(site):
    create_tables(site)
    site.sql("CREATE TABLE order_items (id CHAR(32) PRIMARY KEY, v INT);"
             "CREATE TABLE files (id BINARY(16) PRIMARY KEY, v INT);"
             "CREATE TABLE categories (id CHAR(36) PRIMARY KEY, v INT);"
             "CREATE TABLE stock (shop INT, item INT, v INT, PRIMARY KEY (shop, item))")
    site.insert("order_items", ((guid(n).hex, n) for n in IDS))
    site.insert("categories", ((str(guid(n)), n) for n in IDS))
    site.sql("INSERT INTO files SELECT UNHEX(id), v FROM order_items")
    site.insert("stock", ((n % 3, 100 + n, n) for n in IDS))
    shapes = {
        "user:{id}": keys("user:{}"),
        "users.email.{email|lower}": keys(lambda n: "users.email." + email(n).lower()),
        "user_{email|md5}": keys(lambda n: "user_" + hashlib.md5(email(n).encode()).hexdigest()),
        "profile/{email}": keys(lambda n: "profile/" + email(n), "<b>Person {} Smith</b>"),
        "post:{id}": keys("post:{}"),
        "post:{slug}": keys(lambda n: "post:" + slug(n)),
        "post-{id}-html": keys("post-{}-html", title),
        "user:{user_id}:post:{id}": keys(lambda n: f"user:{n % 5 + 1}:post:{n}"),
        "OrderItem:{id|uuid}": keys(lambda n: f"OrderItem:{guid(n)}"),
        "file:{id|hex}": keys(lambda n: f"file:{guid(n).hex}"),
        "category:{id|replace('-','')}": keys(lambda n: f"category:{guid(n).hex}"),
        "stock:{item}:{shop}": keys(lambda n: f"stock:{100 + n}:{n % 3}"),
    }
    cached = {key: value for each in shapes.values() for key, value in each.items()}
    site.cache.set_many(cached)
    assert set(rules_of(adopt(site, "--memcached", address(site.cache.port)))) == set(shapes)
    site.expect_now(cached)
    site.daemon.start()
    site.wait_settled()
    site.cache.set_many(cached)
    site.sql("UPDATE users SET name = '' WHERE id = 7; UPDATE blog_post SET title = '' WHERE id = 7;" +
             ";".join(f"DELETE FROM {table} WHERE v = 7" for table in ("order_items", "files", "categories", "stock")))
    site.expect(cached | {list(each)[6]: None for each in shapes.values()})


@on_mariadb
@with_redis
def test_decoys_are_listed_with_the_reason_and_nothing_private_is_shown(site):
    create_tables(site)
    site.sql("CREATE TABLE tags (id INT PRIMARY KEY); INSERT INTO tags SELECT seq FROM seq_1_to_2000;"
             "CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams SELECT id FROM users;"
             "CREATE TABLE blog_page LIKE teams; CREATE TABLE wiki_page LIKE teams;"
             "INSERT INTO blog_page SELECT id FROM users; INSERT INTO wiki_page SELECT id FROM users")
    decoys = {
        "session:{token}": ("sessions", keys(lambda n: "session:" + token(n))),
        "lock:post:{integer}": ("locks", keys("lock:post:{}", title)),
        "user:{integer}:cart": ("sessions", keys("user:{}:cart", "Person {} Smith")),
        "post:{integer}:views": ("numbers", keys("post:{}:views", "{}")),
        "post_{integer}": ("numbers", keys("post_{}", "i:{};")),
        "users.{integer}": ("tokens", keys("users.{}", token)),
        "user:{integer}:theme": ("neither their words nor their values", keys("user:{}:theme", "dark")),
        "users:{integer}": ("only 10 of 60", keys("users:{}", ids=range(51, 111))),
        "tags:{integer}": ("page numbers", keys("tags:{}")),
        "page:{integer}": ("alike", keys("page:{}")),
        "x:{integer}": ("no table", keys("x:{}")),
        "welcomed:{email}": ("neither", keys(lambda n: "welcomed:" + email(n))),
        "posts/{integer}-{integer}": ("no one column", keys(lambda n: f"posts/{n}-{20240101000000 + n}")),
        "blog_post.{text}": ("another shape", keys("blog_post.{}", ids=[slug(n) for n in IDS if n % 7])),
        "blog_post.{integer}.lock": ("locks", keys("blog_post.{}.lock")),
    }
    site.cache.set_many({key: value for _, each in decoys.values() for key, value in each.items()})
    site.cache.set_many(keys("user:{}", "Person {} Smith") | {"invite:hunter": "hush"})
    site.cache.set_many({f"inbox:{name}:{n}": "hush" for name in WORDS for n in range(3)})
    for n in IDS:
        site.redis.ask("HSET", f"team:{n}", "a", "b")
    changes = site.redis.connect().info()["rdb_changes_since_last_save"]
    summary = adopt(site, "--redis", address(site.redis.port))
    assert rules_of(summary) == {"user:{id}": "users"}
    reasons = reasons_of(summary)
    assert "another type" in reasons["team:{integer}"]
    assert {shape: why for shape, (why, _) in decoys.items() if why not in reasons.get(shape, "")} == {}, reasons
    assert site.redis.connect().info()["rdb_changes_since_last_save"] == changes
    printed = init(site, "--adopt", "--redis", address(site.redis.port), "--output", "-")
    assert "# 60 keys, which name the table. Of 60 sampled, 60 have a row, and 60 hold text" in printed.stdout
    text = printed.stdout + printed.stderr + json.dumps(summary)
    assert [each for each in [*WORDS, token(1), "hunter", "hush", "Smith", "Example"] if each in text] == []


@on_mariadb
@pytest.mark.parametrize("client, prefix, found", [("php-ketama", "app_", "php-ketama"), ("pylibmc", ":1:", "pylibmc"),
                                                   ("dalli", "site:", "dalli")])
def test_finds_the_prefix_and_the_client_of_a_pool(site, client, prefix, found):
    create_tables(site)
    servers = [f"{HOST}:{site.new_memcached(16).port}:1" for _ in range(3)]
    cached = [*keys("posts/{}"), *keys("users/{}"), *keys(lambda n: "_session_id:" + token(n))]
    clients.run_client(client, prefix, servers, "set", cached)
    summary = adopt(site, *(word for server in servers for word in ("--memcached", server)))
    assert (summary["client"], summary["prefix"]) == (found, prefix)
    assert rules_of(summary) == {"posts/{id}": "blog_post", "users/{id}": "users"}
    site.daemon.start()
    site.wait_settled()
    assert clients.run_client(client, prefix, servers, "get", cached) == [""] * 120 + ["x"] * 60


@on_mariadb
@with_redis
def test_finds_the_redis_database_and_a_small_shape_among_many_keys(site):
    create_tables(site)
    site.cache.set_many(keys("other:{}"))
    prefix = "my-shop-database-my-shop-cache-"
    crowd = {f"{prefix}search:{WORDS[n % 12]}-{chr(97 + n // 12 % 26)}{n // 12}x": "x" for n in range(1000)}
    crowd |= keys(lambda n: prefix + token(n)) | keys(lambda n: prefix + "post:" + slug(n))
    words = ["".join(random.Random(n).choices("abcdefghij", k=7)) for n in range(12003)]
    crowd |= {f"{prefix}{words[n]}_{words[n + 1]}:{words[n + 2]}": "x" for n in range(12000)}  # no two have a shape
    RedisClient(site.redis, db=3).set_many(crowd | keys(prefix + "user.{}", ids=range(5, 25)))
    summary = adopt(site, "--redis", address(site.redis.port))
    assert (summary["redis_db"], summary["prefix"], summary["client"]) == (3, prefix, "laravel")
    assert (summary["keys"], summary["partial"]) == (len(crowd) + 20, False)
    assert {rule["key"]: rule["keys"] for rule in summary["adopted"]} == {"user.{id}": 20, "post:{slug}": 60}
    assert summary["others"][0]["shape"] == prefix + "search:{text}"


@on_mariadb
def test_finds_a_redis_cluster_and_leaves_another_applications_keys(site):
    create_tables(site)
    cluster = Cluster([site.new_server(Node()) for _ in range(2)])
    cached = keys("mine:1:user:{}", "Person {} Smith") | keys("theirs:1:user:{}", "Somebody else")
    for node in cluster.nodes:
        commands = node.connect().pipeline(transaction=False)
        for key, value in cached.items():
            commands.set(key, value)
        commands.execute(raise_on_error=False)
    summary = adopt(site, "--redis", address(cluster.nodes[0].port))
    assert (summary["prefix"], summary["keys"], rules_of(summary)) == ("mine:1:", 120, {"user:{id}": "users"})
    assert "another prefix" in reasons_of(summary)["theirs:1:user:{integer}"]


@on_mariadb
@with_memcached
def test_one_counter_among_thousands_of_slugs_is_seen(site):
    create_tables(site)
    slugs = [f"{a}-{b}-{c}" for a in WORDS for b in WORDS for c in [*WORDS, "lock"]]
    site.insert("blog_post", ((100 + n, 1, each, "") for n, each in enumerate(slugs)))
    site.cache.set_many(keys("post:{}", ids=slugs) | keys("user:{}"))
    options = "--memcached", address(site.cache.port)
    assert set(rules_of(adopt(site, *options))) == {"post:{slug}", "user:{id}"}
    site.cache.set("post:count", "1872")
    assert set(rules_of(adopt(site, *options))) == {"user:{id}"}


@on_mariadb
@with_memcached
def test_writes_no_file_if_it_is_sure_of_nothing(site):
    create_tables(site)
    assert "--redis or --memcached" in init(site, "--adopt", status=2).stderr
    options = "--adopt", "--memcached", address(site.cache.port)
    assert "has no keys" in init(site, *options, status=1).stderr
    site.cache.set_many(keys("lock:{}"))
    assert "lock:{integer}  (by their name, they are locks)" in init(site, *options, status=1).stderr
    result = run_in(site.directory, "run")
    assert result.returncode == 2 and "no stoker.conf in this directory" in result.stderr
