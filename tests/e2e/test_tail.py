"""stoker tail: what each commit does, as JSON lines."""
import base64
import os
import select
import signal
import threading

import pytest

from harness.commands import Tail
from harness.config import delete_rule, query_rule, redis_cache, set_rule, source, watch
from harness.daemon import run_stoker
from harness.ports import is_listening, reserve_port
from harness.waiting import TIMEOUT
from marks import on_mariadb

USERS = "CREATE TABLE users (id INT PRIMARY KEY, name TEXT)"


def tail(site, rules, *options, **settings):
    return Tail(site.configure(*rules, **settings).config_path, *options)


def test_committed_rows_from_now_on_and_nothing_is_written(site):
    site.sql(f"{USERS}; CREATE TABLE log (n INT) ENGINE=MyISAM; INSERT INTO users VALUES (1, 'before')")
    with tail(site, [set_rule("users", ttl="1m")], "--count", 6) as lines:
        site.sql("INSERT INTO users VALUES (2, 'hush')")
        line = lines.read()
        assert line.pop("time").endswith("Z")
        assert (line.pop("file"), line.pop("offset")) == site.db.binlog_end()
        assert line == {"rule": "users_rule", "table": "shop.users", "op": "set", "key": "users:2", "caches": ["local"],
                        "change": "insert", "ttl": 60}
        assert not is_listening(site.cache.port) and not is_listening(site.daemon.admin_port)
        site.sql("BEGIN; INSERT INTO users VALUES (3, ''); ROLLBACK;"
                 "XA START 'a'; INSERT INTO users VALUES (4, ''); XA END 'a'; XA PREPARE 'a'; XA ROLLBACK 'a'")
        late = site.db.connect()
        late.sql("XA START 'b'; DELETE FROM users WHERE id = 1; XA END 'b'; XA PREPARE 'b'")
        site.sql("BEGIN; UPDATE users SET id = 5 WHERE id = 2; SAVEPOINT s; INSERT INTO users VALUES (6, '');"
                 + ("INSERT INTO log VALUES (1);" if site.flavor.is_mariadb else "") + "ROLLBACK TO s; COMMIT")
        late.sql("XA COMMIT 'b'")
        site.sql("INSERT INTO users VALUES (7, ''), (8, ''), (9, '')")
        assert lines.take(5, "op", "key", "change") == [
            ("delete", "users:2", "update"), ("set", "users:5", "update"), ("delete", "users:1", "delete"),
            ("set", "users:7", "insert"), ("set", "users:8", "insert")]
        assert lines.wait() == 0 and lines.process.stdout.read() == b""
    assert not site.daemon.state_dir.exists()


def test_ddl_gives_a_resync_and_the_new_columns(site):
    site.sql(USERS)
    rules = [set_rule("users"), set_rule("part_{n}", "part:{n}:{id}", name="parts")]
    with tail(site, rules, "--values") as lines:
        site.sql("ALTER TABLE users ADD age INT FIRST")
        assert lines.take(1, "op", "cause") == [("resync", "ALTER TABLE on shop.users")]
        site.sql("INSERT INTO users VALUES (30, 1, 'Ada')")
        assert lines.read()["value"] == '{"age":30,"id":1,"name":"Ada"}'
        site.sql("CREATE TABLE part_a (id INT PRIMARY KEY)")
        assert lines.take(1, "rule", "op", "table") == [("parts", "resync", "shop.part_a")]
        site.sql("INSERT INTO part_a VALUES (1); DROP TABLE users")
        assert lines.take(2, "op", "key") == [("set", "part:a:1"), ("resync", None)]
        site.sql("SET binlog_format = STATEMENT; DELETE FROM part_a")
        assert all("logged as a statement" in cause for (cause,) in lines.take(2, "cause"))


@on_mariadb
def test_queries_lookups_bumps_and_cascades(site):
    site.sql(f"{USERS}; CREATE TABLE posts (id INT PRIMARY KEY, author INT,"
             "FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE); CREATE TABLE likes (post INT)")
    feed = query_rule("feed:{author}", "SELECT id FROM posts JOIN likes ON post = id WHERE author = :author",
                      watch("posts"), watch("likes", lookup="SELECT author FROM posts WHERE id = :post"))
    rules = [feed, {**delete_rule("posts"), "action": "bump"}]
    with tail(site, rules, "--values") as lines, Tail(site.daemon.config_path, "--rule", "query") as few:
        site.sql("INSERT INTO users VALUES (1, ''); BEGIN; INSERT INTO posts VALUES (5, 1);"
                 "INSERT INTO likes VALUES (5); COMMIT; DELETE FROM users")
        assert lines.take(6, "table", "op", "key", "arguments", "cause") == [
            ("shop.posts", "query", "feed:1", None, None), ("shop.posts", "bump", "posts:5", None, None),
            ("shop.likes", "lookup", None, {"post": "5"}, None), ("shop.users", "query", "feed:1", None, None),
            ("shop.users", "query", "feed:1", None, None), ("shop.users", "bump", "posts:5", None, None)]
        assert few.take(3, "op", "arguments") == [("query", None), ("lookup", None), ("query", None)]


@on_mariadb
def test_any_bytes_stay_json_and_skipped_keys_say_why(site):
    site.sql("CREATE TABLE t (id VARBINARY(9) PRIMARY KEY, n INT, note TEXT)")
    rules = [set_rule("t", value="{note}"), set_rule("t", "h:{id|hex}", name="hash", columns=["n"], **{"as": "hash"}),
             set_rule("t", "all", name="field", field="{id|hex}", value="{n}"),
             delete_rule("t", "n:{n}", name="shard", owns="n % 2 = 0")]
    note = '\x1b[2J\x9b\u202e"\\\n\U000e0041é'
    with tail(site, rules, "--values", caches=[redis_cache(reserve_port())]) as lines:
        site.sql("INSERT INTO t VALUES (0xFF0022, 1, %s)", [note])
        assert select.select([lines.process.stdout], [], [], TIMEOUT)[0]
        raw, hashed, field, shard = (lines.read() for _ in range(4))
        assert (raw["key"], base64.b64decode(raw["key_base64"])) == ('t:\ufffd\0"', b't:\xff\0"')
        assert (raw["value"], hashed["value"]) == (note, {"n": "1"})
        assert (field["key"], field["member"]) == ("all", "ff0022")
        assert shard["caches"] == [] and "owns" in shard["skipped"]
        site.sql("UPDATE t SET note = CONCAT(note, '!')")
        assert lines.process.stdout.readline().decode()[:-1].isprintable()


def test_a_daemon_with_a_fixed_server_id_is_not_disturbed(site):
    site.sql(USERS)
    daemon = site.start(set_rule("users"), source=source(site.db.port, server_id=77))
    with site.no_resync(), Tail(daemon.config_path) as one, Tail(daemon.config_path) as two:
        site.sql("INSERT INTO users VALUES (1, 'Ada')")
        assert one.read() == two.read()
        site.expect({"users:1": '{"id":1,"name":"Ada"}'})
    assert not daemon.logged("not streaming")


@on_mariadb
def test_a_start_beside_writes_shows_no_doubt(site):
    site.sql(f"{USERS}; INSERT INTO users VALUES (1, 0)")
    done = threading.Event()

    def write():
        while not done.is_set():
            site.sql("UPDATE users SET name = name + 1")
    writer = threading.Thread(target=write)
    writer.start()
    try:
        with tail(site, [set_rule("users")]) as lines:
            assert set(lines.take(50, "op")) == {("set",)}
    finally:
        done.set()
        writer.join()


@on_mariadb
@pytest.mark.parametrize("is_stalled", [False, True])
@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_it_ends_cleanly(site, ending, is_stalled):
    site.sql(USERS)
    with tail(site, [set_rule("users")]) as lines:
        if is_stalled:
            site.sql("INSERT INTO users SELECT seq, '' FROM seq_1_to_5000")
            lines.read()
        if ending == "interrupt":
            lines.process.send_signal(signal.SIGINT)
        else:
            lines.process.stdout.close()
        assert lines.wait() == 0 and lines.log.count("\n") == 1
        assert ending != "interrupt" or lines.process.stdout.read()[-1:] in (b"", b"\n")


@on_mariadb
def test_large_transactions_are_held_in_memory_up_to_a_limit(site):
    site.sql(USERS)
    with tail(site, [set_rule("users", value="{name}" * 64)]) as lines:
        site.sql("INSERT INTO users SELECT seq, REPEAT('x', 60000) FROM seq_1_to_3")
        assert lines.take(3, "key") == [("users:1",), ("users:2",), ("users:3",)]
        site.sql("INSERT INTO users SELECT seq, REPEAT('x', 60000) FROM seq_10_to_85; DELETE FROM users WHERE id = 1")
        assert lines.take(1, "op", "key") == [("delete", "users:1")]
    assert "a transaction is left out" in lines.log


@on_mariadb
def test_failures_are_reported(site):
    site.sql(USERS)
    path = site.configure(set_rule("users"), set_rule("gone")).config_path
    for options, message in [(["--rule", "user_rule"], 'did you mean "users_rule"'), (["--count", "x"], "a number"),
                             (["--rule", "gone_rule"], "shop.gone does not exist")]:
        result = run_stoker("tail", "-c", path, *options)
        assert result.returncode == 2 and message in result.stderr
    with open("/dev/full", "w") as full, Tail(path, stdout=full) as lines:
        site.sql("INSERT INTO users VALUES (1, '')")
        assert lines.wait() == 1 and os.strerror(28) in lines.log and "shop.gone does not exist" in lines.log
    proxy = site.proxy_to(site.db)
    with tail(site, [set_rule("users")], source=source(proxy.port)) as lines:
        proxy.cut()
        assert lines.wait() == 1 and str(proxy.port) in lines.log.splitlines()[-1]
