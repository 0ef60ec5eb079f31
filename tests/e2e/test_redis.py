"""One Redis server: structures, publishing, logins and failures."""
import json

import pytest

from harness.authority import make_certificate
from harness.config import delete_rule, redis_cache, rule, set_rule
from harness.redis_servers import LOGIN, Redis, RedisClient
from harness.servers import Twemproxy
from harness.waiting import holds_for, wait_until
from marks import on_mariadb, with_redis

pytestmark = [on_mariadb, with_redis]

PLAYERS = """CREATE TABLE players (id INT PRIMARY KEY, name VARBINARY(40) UNIQUE, game INT, points DECIMAL(8,2));
             INSERT INTO players VALUES (1, 'ada', 1, 10), (2, 'bob', 1, 20.5), (3, 'cy', 2, NULL)"""
NAMES = set_rule("players", "name:{id}", name="names", value="{name}", prefill=True)
STRUCTURES = [
    set_rule("players", "player:{id}", name="row", columns=["name", "points"], prefill=True, **{"as": "hash"}),
    set_rule("players", "names", name="field", field="{id}", value="{name}", prefill=True),
    rule("players", "team:{game}", name="set", action="set", member="{name}", prefill=True),
    rule("players", "board:{game}", name="board", action="set", member="{id}", score="{points}", prefill=True),
]


def contents(redis):
    readers = {b"hash": redis.hgetall, b"set": redis.smembers, b"string": redis.get,
               b"zset": lambda key: dict(redis.zrange(key, 0, -1, withscores=True))}
    return {key.decode(): readers[redis.type(key)](key) for key in redis.keys()}


def structures_of(site):
    """What STRUCTURES should make of the table."""
    expected = {}
    for row_id, name, game, points in site.sql("SELECT * FROM players"):
        expected[f"player:{row_id}"] = {b"name": name} | ({} if points is None else {b"points": str(points).encode()})
        expected.setdefault("names", {})[b"%d" % row_id] = name
        if game is not None:
            expected.setdefault(f"team:{game}", set()).add(name)
        if game is not None and points is not None:
            expected.setdefault(f"board:{game}", {})[b"%d" % row_id] = float(points)
    return expected


def test_structures_follow_their_rows(site):
    site.sql(PLAYERS)
    site.start(*STRUCTURES)
    assert contents(site.cache.redis)["board:1"] == {b"1": 10, b"2": 20.5}
    for write in ["UPDATE players SET points = -1.25 WHERE id = 3", "UPDATE players SET game = 2 WHERE id = 1",
                  "UPDATE players SET points = NULL, name = X'000D0A20FF' WHERE id = 2",
                  "UPDATE players SET id = 9, game = NULL WHERE id = 3", "DELETE FROM players WHERE id = 1",
                  "SET binlog_row_image = NOBLOB; INSERT INTO players VALUES (4, '', 1, 0)", "DELETE FROM players"]:
        site.sql(write)
        site.wait_applied()
        assert contents(site.cache.redis) == structures_of(site), write


def test_second_pass_and_resync_reach_members(site):
    site.sql(PLAYERS)
    redis = site.cache.redis
    site.start(*STRUCTURES, fill_window="3s")
    site.sql("UPDATE players SET game = 2, points = 1 WHERE id = 1")
    site.wait_applied()
    redis.zadd("board:1", {"1": 10})
    redis.hset("player:1", "late", "fill")
    site.wait_settled()
    assert contents(redis) == structures_of(site)
    redis.hset("names", "total", "not a row's")
    redis.sadd("team:all", "ada")
    site.sql("SET binlog_format = STATEMENT; DELETE FROM players WHERE id = 2; UPDATE players SET game = 7, points = 3")
    site.wait_settled()
    expected = structures_of(site) | {"team:all": {b"ada"}}
    expected["names"][b"total"] = b"not a row's"
    assert contents(redis) == expected


def test_verify_reads_and_repairs_structures(site):
    site.sql(PLAYERS)
    site.start(*STRUCTURES)
    site.db.unlogged(
        "UPDATE shop.players SET points = 11, name = 'eve' WHERE id = 1; DELETE FROM shop.players WHERE id = 2")
    result = site.daemon.verify("--json", "--repair")
    assert {
        each["name"]: (each["stale"], each["missing"], each["orphaned"])
        for each in json.loads(result.stdout)["rules"]
    } == {
        "row": (1, 0, 1),
        "field": (1, 0, 1),
        "set": (0, 1, 2),
        "board": (1, 0, 1)
    }
    wait_until(lambda: contents(site.cache.redis) == structures_of(site), "the prefills")


def test_key_of_the_wrong_type_is_rebuilt(site):
    site.sql(PLAYERS)
    site.cache.set_many(dict.fromkeys(["player:1", "names", "team:1", "board:1"], "a string"))
    site.start(*(each | {"claim_keys": True} for each in STRUCTURES))
    site.wait_settled()
    assert contents(site.cache.redis) == structures_of(site)


def test_row_text_cannot_pose_as_a_member(site):
    site.sql(PLAYERS)
    site.start(delete_rule("players", "by:{name}"))
    site.cache.redis.sadd("by:x", "kept")
    site.sql("INSERT INTO players VALUES (4, %s, 1, 1)", [b"x:\x1fs\x1f:kept"])
    assert site.wait_settled()["rules"][0]["skipped_keys"] == 1
    assert site.cache.redis.smembers("by:x") == {b"kept"}


def test_hash_has_its_ttl(site):
    site.sql(PLAYERS)
    site.start(STRUCTURES[0] | {"ttl": "90d"})
    assert site.cache.redis.ttl("player:1") == pytest.approx(90 * 86400, abs=60)


def test_publish(site):
    site.sql(PLAYERS)
    site.start(delete_rule("players"), caches=[redis_cache(site.redis.port, publish="changes", prefix="app:")],
               fill_window="3s")
    listener = site.cache.redis.pubsub()
    listener.subscribe("changes", "changes:resync")
    assert [listener.get_message(timeout=40)["type"] for _ in range(2)] == ["subscribe"] * 2
    for write in "DELETE FROM players WHERE id = 1", "TRUNCATE players":
        site.sql(write)
        site.wait_settled()
    heard = [listener.get_message(timeout=40) for _ in range(3)]
    assert [(message["channel"], message["data"]) for message in heard] == [
        (b"changes", b"app:players:1"), (b"changes", b"app:players:1"), (b"changes:resync", b"app:players:{id}")]


def test_acl_user_database_and_tls(site, tmp_path):
    site.sql(PLAYERS)
    certificate, key = make_certificate(tmp_path)
    server = Redis()
    server.options = ("--port", 0, "--tls-port", server.port, "--tls-cert-file", certificate, "--tls-key-file", key,
                      "--tls-ca-cert-file", certificate, "--requirepass", "admin", "--user", "stoker", "on", ">secret",
                      "~app:*", "+set", "+get", "+unlink", "+scan", "+info", "+ping", "+select")
    site.new_server(server)
    cache = redis_cache(server.port, user="stoker", password="secret", db=1, prefix="app:", tls=True,
                        tls_ca=certificate, tls_certificate=certificate, tls_key=key)
    site.start(NAMES, caches=[cache])
    site.sql("UPDATE players SET name = 'eve' WHERE id = 1")
    site.expect({"app:name:1": "eve", "app:name:2": "bob"}, RedisClient(
        server, db=1, password="admin", ssl=True, ssl_ca_certs=certificate, ssl_certfile=certificate, ssl_keyfile=key))
    assert site.daemon.verify().returncode == 0
    site.daemon.stop()
    site.daemon.configure(caches=[cache | {"password": "not-the-secret"}])
    site.daemon.launch()
    site.daemon.wait_status(lambda status: "WRONGPASS" in str(status["problems"]), "the password to be blamed")
    assert "secret" not in site.daemon.log


def test_documented_acl_covers_structures_and_publish(site):
    site.sql(PLAYERS)
    site.redis.add_user("&changes", "&changes:resync", "+publish")
    site.start(STRUCTURES[0] | {"ttl": "1h"}, *STRUCTURES[1:],
               caches=[redis_cache(site.redis.port, publish="changes", **LOGIN)])
    site.sql("SET binlog_format = STATEMENT; DELETE FROM players WHERE id = 2")
    site.wait_settled()
    assert contents(site.cache.redis) == structures_of(site)
    assert site.daemon.verify().returncode == 0
    assert site.redis.ask("ACL", "LOG") == []


def test_unix_socket(site):
    site.sql(PLAYERS)
    server = Redis()
    server.options = "--unixsocket", server.directory / "socket"
    site.new_server(server)
    site.start(NAMES, caches=[redis_cache() | {"servers": [str(server.directory / "socket")]}])
    site.expect_now({"name:1": "ada"}, RedisClient(server))


def test_restart_from_an_old_snapshot_is_resynced(site):
    site.sql(PLAYERS)
    site.start(NAMES)
    site.redis.ask("SAVE")
    site.sql("DELETE FROM players WHERE id = 1; UPDATE players SET name = 'eve' WHERE id = 2")
    site.wait_settled()
    with site.resync("names", "cache"):
        site.redis.restart()
    site.expect_now({"name:1": None, "name:2": "eve"})


def test_value_refused_for_want_of_memory_deletes_its_key(site):
    site.sql(PLAYERS)
    site.start(NAMES)
    site.redis.ask("CONFIG", "SET", "maxmemory", 1)
    site.sql("UPDATE players SET name = 'eve' WHERE id = 1")
    site.expect({"name:1": None})
    site.daemon.wait_logged("refused")


@pytest.mark.parametrize("crashes", [False, True])
def test_member_refused_for_want_of_memory_is_added_once_there_is_room(site, crashes):
    site.sql(PLAYERS)
    site.start(*STRUCTURES[1:])
    site.redis.ask("CONFIG", "SET", "maxmemory", 1)
    site.sql("UPDATE players SET points = 99 WHERE id = 1")
    site.daemon.wait_status(lambda status: "incomplete: OOM" in str(status["problems"]), "the refusal to be reported")
    wait_until(lambda: not site.cache.redis.exists("board:1"), "the incomplete structure to go")
    if crashes:
        site.daemon.kill()
    site.redis.ask("CONFIG", "SET", "maxmemory", 0)
    if crashes:
        site.daemon.start()
    site.wait_settled()
    assert contents(site.cache.redis) == {key: held for key, held in structures_of(site).items() if "player" not in key}


def test_rules_that_disagree_on_a_keys_type_are_reported_and_do_not_spin(site):
    site.sql(PLAYERS)
    site.configure(STRUCTURES[2], STRUCTURES[3] | {"key": "team:{game}"}).launch()
    site.daemon.wait_status(lambda status: "WRONGTYPE" in str(status["problems"]), "the clash to be reported")
    holds_for(1, lambda: len(site.daemon.logged("prefill", "begins")) <= 4, "prefills are rare")


def test_server_that_refuses_every_write_is_unhealthy_until_it_stops(site):
    site.sql(PLAYERS)
    site.start(NAMES)
    site.redis.ask("CONFIG", "SET", "min-replicas-to-write", 1)
    site.sql("UPDATE players SET name = 'eve' WHERE id = 1; DELETE FROM players WHERE id = 2")
    site.daemon.wait_status(lambda status: "NOREPLICAS" in str(status["problems"]), "the refusal to be reported")
    site.redis.ask("CONFIG", "SET", "min-replicas-to-write", 0)
    site.expect_settled({"name:1": "eve", "name:2": None})


def test_behind_twemproxy(site):
    site.sql(PLAYERS)
    proxy = site.new_server(Twemproxy(site.redis.port, redis=True))
    site.start(NAMES, caches=[redis_cache(proxy.port)])
    site.sql("DELETE FROM players WHERE id = 1")
    site.expect_settled({"name:1": None, "name:2": "bob"})


def test_score_must_be_a_number(site):
    site.sql(PLAYERS)
    site.expect_refusal(2, "score is a number", STRUCTURES[3] | {"score": "{name}"})


def test_set_that_a_delete_rule_removes_is_built_again(site):
    site.sql(PLAYERS + "; CREATE TABLE games (id INT PRIMARY KEY)")
    site.start(STRUCTURES[2], delete_rule("games", "team:{id}"))
    site.sql("INSERT INTO games VALUES (1)")
    site.wait_settled()
    assert site.cache.redis.smembers("team:1") == {b"ada", b"bob"}


def test_value_over_the_servers_limit_deletes_its_key(site):
    site.redis.ask("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT); INSERT INTO t VALUES (1, 'small')")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.sql("UPDATE t SET v = REPEAT('x', 2000000); INSERT INTO t VALUES (2, 'next')")
    site.expect_settled({"t:1": None, "t:2": "next"})


def test_idle_connections_that_were_closed_are_not_blamed_on_a_large_value(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    proxy = site.proxy_to(site.redis)
    daemon = site.start(set_rule("t", value="{v}"), caches=[redis_cache(proxy.port)])
    for connections in (1, 2):
        proxy.cut()
        wait_until(lambda: len(daemon.logged("is up at")) > connections, "a new connection")
    proxy.close()
    daemon.wait_http("/healthz", 503)
    site.sql("INSERT INTO t VALUES (1, REPEAT('x', 2000000))")
    daemon.wait_status(lambda status: status["rows"], "the row to be read")
    proxy.open()
    site.expect_settled({"t:1": "x" * 2000000})
