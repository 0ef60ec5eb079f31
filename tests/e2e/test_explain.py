"""stoker explain: one row's keys, in the caches and in the database."""
import base64
import json

from harness.cache_client import CacheClient
from harness.config import delete_rule, http_cache, memcached_cache, query_rule, redis_cache, set_rule, watch
from harness.daemon import run_stoker
from harness.ports import address, reserve_port
from harness.redis_servers import Cluster, Node
from marks import on_mariadb, with_every_cache, with_memcached, with_redis

USERS = ("CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(40) UNIQUE, team INT);"
         "INSERT INTO users VALUES (7, 'Ada@x', 1), (8, NULL, 1), (-9, 'c@x', 2)")


def run(site, *words):
    return run_stoker("explain", "-c", site.daemon.config_path, *words)


def explain(site, *words, status=0):
    result = run(site, "--json", "--", *words)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def brief(site, *words, **expected):
    """Each key with the database's value, and with the value and the verdict of each server."""
    return [(key["key"], key["database"], *((each["value"], each["verdict"]) for each in key["caches"]))
            for key in explain(site, *words, **expected)["keys"]]


@on_mariadb
@with_every_cache
def test_each_verdict_on_a_row_rule(site):
    site.sql(USERS)
    site.start(set_rule("users", name="user", value="{team}", prefill=True, where="id > 0"), fill_window="0s")
    assert brief(site, "user", "007") == [("users:7", "1", ("1", "fresh"))]
    assert explain(site, "user", 7)["keys"][0]["caches"][0]["server"] == address(site.cache.port)
    assert [explain(site, "user", each)["row"] for each in (7, 5, -9)] == ["present", "absent", "filtered"]
    assert brief(site, "user", -9) == [("users:-9", None, (None, "absent"))]
    site.cache.set_many({"users:7": "old", "users:5": ""})
    site.cache.delete("users:8")
    assert brief(site, "user", 7, status=1) == [("users:7", "1", ("old", "stale"))]
    assert brief(site, "user", 5, status=1) == [("users:5", None, ("", "orphaned"))]
    assert brief(site, "user", 8) == [("users:8", "1", (None, "missing"))]
    text = run(site, "user", 7).stdout
    assert all(part in text for part in ("users:7", address(site.cache.port), "holds   old", "stale"))


@on_mariadb
def test_several_keys_come_from_the_row(site):
    site.sql(USERS)
    site.start(delete_rule("users", ["home", "page:{id}", "mail:{email|lower|md5}", "team:{team}"], name="pages"),
               set_rule("users", "login:{email|md5}", name="login", value="{id}", prefill=True))
    site.cache.set("team:1", "html")
    absent = None, (None, "absent")
    assert brief(site, "pages", 8) == [("home", *absent), ("page:8", *absent), (None, None),
                                       ("team:1", None, ("html", "cached"))]
    assert [key for key, *_ in brief(site, "pages", "team=1")] == ["home", None, None, "team:1"]
    assert "give email=VALUE" in run(site, "pages", 404).stdout
    assert brief(site, "login", "ada@X") == brief(site, "login", "id=7")
    assert brief(site, "login", "id=7")[0][1:] == ("7", ("7", "fresh"))


def test_query_rules_patterns_and_shards(site):
    site.sql(f"{USERS}; CREATE TABLE t_0 (id INT PRIMARY KEY, n INT); CREATE TABLE t_1 LIKE t_0;"
             "INSERT INTO t_0 VALUES (2, 20); INSERT INTO t_1 VALUES (2, 21), (3, 31)")
    site.start(query_rule("team:{team}", "SELECT id FROM users WHERE team = :team ORDER BY id", watch("users"),
                          prefill=True, keys="SELECT DISTINCT team FROM users"),
               set_rule("t_{k}", "t:{id}:{k}", name="tenant", value="{n}", prefill=True),
               set_rule("t_{k}", "s:{id}", name="split", value="{n}", owns="id % 2 = {k}", prefill=True),
               set_rule("users", name="even", owns="id % 2 = 0"))
    assert brief(site, "query", 1) == [("team:1", '[{"id":7},{"id":8}]', ('[{"id":7},{"id":8}]', "fresh"))]
    assert brief(site, "tenant", 2, 1) == [("t:2:1", "21", ("21", "fresh"))]
    assert brief(site, "tenant", "k=0", "id=2") == [("t:2:0", "20", ("20", "fresh"))]
    assert "no table matches" in run(site, "tenant", 2, 5).stderr
    assert brief(site, "split", 3) == [("s:3", "31", ("31", "fresh"))]
    assert explain(site, "split", 5)["tables"] == ["shop.t_1"]
    assert explain(site, "even", 7)["verdict"] == "skipped"


@on_mariadb
@with_redis
def test_redis_structures(site):
    site.sql(USERS)
    rules = {"hash": {"key": "u:{id}", "columns": ["id", "team"], "as": "hash"},
             "field": {"key": "mails", "field": "{id}", "value": "{email}"},
             "set": {"key": "team:{team}", "member": "{id}"},
             "score": {"key": "board", "member": "{id}", "score": "{team}"}}
    site.start(*({"name": name, "table": "shop.users", "action": "set", "prefill": True, **rule}
                 for name, rule in rules.items()), fill_window="0s")
    assert brief(site, "hash", 7) == [("u:7", {"id": "7", "team": "1"}, ({"id": "7", "team": "1"}, "fresh"))]
    assert brief(site, "field", 7) == [("mails", "Ada@x", ("Ada@x", "fresh"))]
    assert brief(site, "score", 7) == [("board", "1", ("1", "fresh"))]
    assert "member    7\n" in run(site, "set", 1, 7).stdout
    assert [explain(site, "set", team, 7)["verdict"] for team in (1, 2)] == ["fresh", "absent"]
    site.cache.set("u:7", "text")
    assert "another type" in run(site, "hash", 7).stdout


@on_mariadb
def test_the_server_of_a_pool_and_of_a_cluster(site):
    site.sql(USERS)
    pool = [site.new_memcached().port for _ in range(2)]
    cluster = Cluster([site.new_server(Node()) for _ in range(2)])
    caches = [{**memcached_cache(*pool), "client": "pymemcache", "prefix": "p:"},
              redis_cache(cluster.nodes[0].port, cluster=True)]
    site.start(set_rule("users", value="{team}", prefill=True, caches=["pool", "redis"]), caches=caches)
    for row in 7, 8, -9:
        (home,) = (port for port in pool if CacheClient(port).get(f"p:users:{row}"))
        (master,) = (node.port for node in cluster.nodes if node.ask("KEYS", f"users:{row}"))
        assert [(each["server"], each["verdict"]) for each in explain(site, "users_rule", row)["keys"][0]["caches"]] \
            == [(address(home), "fresh"), (address(master), "fresh")]
    CacheClient(sum(pool) - home).set("p:users:-9", "2")
    assert explain(site, "users_rule", -9)["verdict"] == "stray"


@on_mariadb
@with_memcached
def test_any_bytes_are_shown_safely_without_a_daemon(site):
    site.sql("CREATE TABLE t (id BINARY(2) PRIMARY KEY, name VARCHAR(20) UNIQUE, v BLOB)")
    value = b"\x1b[2J\xff\\\n" + "\x9b\u202eé".encode()
    site.insert("t", [(b"\0\xff", "a b'", value)])
    site.configure(set_rule("t", "t:{id|hex}", value="{v}"), set_rule("t", "n:{name}", name="spaced", value="{v}"))
    site.cache.set("t:00ff", value)
    assert run(site, "t_rule", "00FF").stdout.count(r"\x1b[2J\xff\\\x0a\xc2\x9b\xe2\x80\xaeé") == 2
    assert base64.b64decode(explain(site, "t_rule", "0x00ff")["keys"][0]["database_base64"]) == value
    assert explain(site, "spaced", "a b'")["verdict"] == "skipped"
    assert explain(site, "spaced", "' OR 1 -- ")["row"] == "absent"


@on_mariadb
def test_mistakes_and_caches_that_do_not_answer(site):
    site.sql(USERS)
    site.configure(set_rule("users", "u:{team}:{id}", name="user", caches="pool"),
                   delete_rule("users", "/u/{id}", name="url", caches="web"), set_rule("gone", caches="pool"),
                   caches=[memcached_cache(reserve_port()), http_cache(reserve_port())])
    for words, message in [([], "needs a rule"), (["usr", 7], 'did you mean "user"'), (["zzzzzz"], '"url"'),
                           (["user", 7], "2 IDs, not 1: give {team} {id}"), (["user", 1, "x"], "id is of type int"),
                           (["gone_rule", 1], "does not exist")]:
        result = run(site, *words)
        assert result.returncode == 2 and message in result.stderr
    assert "no row has" in run(site, "user", "id=404").stderr
    assert brief(site, "user", 1, 8, status=1) == [("u:1:8", '{"id":8,"email":null,"team":1}', (None, "unreachable"))]
    assert brief(site, "url", 7) == [("/u/7", None, (None, "unreadable"))]
