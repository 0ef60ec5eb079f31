"""A checkpoint that stoker 0.1.0 wrote for these tables and rules opens with nothing resynced.

The files in checkpoints/ are as that release left them. Only what names the run's own servers is put in here: the
source and its position, and the cache's address and digest.
"""
import ctypes
import pathlib
import re
import struct

import pytest

from harness.config import delete_rule, query_rule, set_rule, watch
from marks import on_mariadb

TABLES = """
    CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20) UNIQUE, loud VARCHAR(20) AS (UPPER(name)))
        COLLATE utf8mb4_general_ci;
    CREATE TABLE posts (id INT PRIMARY KEY, author INT, FOREIGN KEY (author) REFERENCES users (id) ON UPDATE CASCADE);
    CREATE TABLE log_a (id INT PRIMARY KEY);
    INSERT INTO users (id, name) VALUES (1, 'Ann'); INSERT INTO posts VALUES (1, 1)"""
RULES = (set_rule("users", columns=["id", "name"], prefill=True, ttl="1h"),
         set_rule("users", "login:{name|lower}", name="login", value="{id}", where="id > 0"),
         delete_rule("posts", "page:{id}", owns="id % 2 = 1"),
         delete_rule("log_{n}", "log:{n}:{id}"),
         query_rule("count:{author}", "SELECT COUNT(*) FROM posts WHERE author = :author", watch("posts"),
                    **{"as": "scalar"}))
# A resync would rewrite or delete each of these.
WARM = dict.fromkeys(["users:1", "login:ann", "page:1", "log:a:1", "count:1"], "untouched")


def xxh3(data, seed=0):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
    return function(data, len(data), seed)


def digest_in_format_1(site):
    if site.cache_kind == "memcached":
        stats = {line.split()[1]: line.split()[2] for line in site.cache.lines("stats")}
        pid, now, uptime, flushes = (int(stats[name]) for name in [b"pid", b"time", b"uptime", b"cmd_flush"])
        return xxh3(struct.pack("4q", pid, now - uptime, flushes, 0)) | 1
    info, digest = site.redis.ask("INFO", "all"), 0
    for name in b"run_id", b"master_replid", b"cmdstat_flushall", b"cmdstat_flushdb", b"cmdstat_swapdb":
        digest = xxh3(b"".join(re.findall(rb"\n%s:([^,\r]*)" % name, info)), digest) | 1
    return digest


def released_checkpoint(site, own):
    """`own` is a checkpoint of this run."""
    text = (pathlib.Path(__file__).with_name("checkpoints") / f"0.1.0-{site.cache_kind}").read_text()
    for name in "server", "position":
        text = re.sub(f"(?m)^{name} .*", re.search(f"(?m)^{name} .*", own)[0], text)
    target = re.search(r"(?m)^target (\S+) \d+", text)
    here = re.sub(r"\d+$", str(site.cache.port), target[1])
    text = text.replace(target[0], f"target {here} {digest_in_format_1(site)}").replace(target[1], here)
    text = text[:text.rindex("\nend ")]
    return f"{text}\nend {xxh3(text.encode())}\n"


@on_mariadb
@pytest.mark.parametrize("cache_kind", ["memcached", "redis"])
@pytest.mark.parametrize("cache_restarts", [False, True])
def test_checkpoint_of_0_1_0(site, cache_restarts):
    site.sql(TABLES)
    daemon = site.start(*RULES)
    daemon.stop()
    path = daemon.state_dir / "checkpoint"
    path.write_text(released_checkpoint(site, path.read_text()))
    if cache_restarts:
        getattr(site, site.cache_kind).restart()
    else:
        site.cache.set_many(WARM)
    site.sql("INSERT INTO users (id, name) VALUES (2, 'Bob')")
    daemon.start()
    site.expect_settled({"login:bob": "2"} | ({"users:1": '{"id":1,"name":"Ann"}'} if cache_restarts else WARM))
    assert any(daemon.resyncs().values()) == cache_restarts
