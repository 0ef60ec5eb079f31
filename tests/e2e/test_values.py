"""Values as PHP and Python read them, their TTLs, and versions."""
import pickle
import shutil
import subprocess

import pytest

from harness.config import embedded_cache, memcached_cache, query_rule, redis_cache, rule, set_rule, watch
from marks import on_mariadb, with_both_caches, with_every_cache, with_redis

pytestmark = on_mariadb

HOSTILE = '";O:8:"stdClass":0:{}\ncos\nsystem\n(S\'id\'\ntR.é😀'
ROW = {"id": 1, "big": 2**64 - 1, "real": -1.5e-20, "price": "1.50", "text": HOSTILE, "raw": b"\xff\x00", "none": None}
THINGS = """CREATE TABLE things (id INT PRIMARY KEY, big BIGINT UNSIGNED, `real` DOUBLE, price DECIMAL(4,2), text TEXT,
                                 raw BLOB, none INT)"""


def rules_in(**settings):
    return [
        set_rule("things", "row:{id}", name="row", **settings),
        query_rule("rows:{id}", "SELECT * FROM things WHERE id = :id", watch("things"), name="rows", **settings),
        query_rule("n:{id}", "SELECT COUNT(*) FROM things WHERE id = :id", watch("things"), name="n", **settings,
                   **{"as": "scalar"})
    ]


def write_thing(site):
    site.insert("things", [ROW.values()])
    site.wait_settled()


@with_both_caches
@pytest.mark.parametrize("client", ["pylibmc", "memcache", "pymemcache"])
def test_python_clients_unpickle_rows(site, client):
    module = pytest.importorskip(client)
    site.sql(THINGS)
    site.start(*rules_in(format="pickle"), set_rule("things", "text:{id}", value="{text}", format="pickle"))
    write_thing(site)
    if client == "pymemcache":
        cache = module.Client(("127.0.0.1", site.cache.port),
                              serde=pytest.importorskip("pymemcache.serde").pickle_serde)
    else:
        cache = module.Client([f"127.0.0.1:{site.cache.port}"])
    assert [cache.get(key) for key in ("row:1", "rows:1", "n:1", "text:1")] == [ROW, [ROW], 1, HOSTILE]


@with_both_caches
@pytest.mark.skipif(not shutil.which("php"), reason="there is no PHP")
def test_php_unserializes_rows(site):
    site.sql(THINGS)
    make = embedded_cache if site.cache_kind == "embedded" else memcached_cache
    site.start(
        *rules_in(), set_rule("things", "text:{id}", value="{text}"), caches=[
            make(site.cache.port) | {
                "client": "laravel"
            } | ({} if site.cache_kind == "embedded" else {
                "prefix": ""
            })
        ])
    write_thing(site)
    program = """$cache = new Memcached(); $cache->addServer('127.0.0.1', (int)$argv[1]);
        $row = ['id' => 1, 'big' => '18446744073709551615', 'real' => -1.5e-20, 'price' => '1.50', 'text' => $argv[2],
                'raw' => "\\xff\\x00", 'none' => null];
        $found = array_map([$cache, 'get'], ['row:1', 'rows:1', 'n:1', 'text:1']);
        echo $found === [$row, [$row], 1, $argv[2]] ? 'same' : var_export($found, true);"""
    assert subprocess.check_output(["php", "-r", program, str(site.cache.port), HOSTILE], text=True) == "same"


@with_redis
def test_client_of_redis_decides_the_format_of_rows_and_outbox_values_follow_theirs(site):
    site.sql(THINGS)
    site.db.run_script("outbox.sql")
    site.start(*rules_in(), outbox={"format": "pickle"},
               caches=[redis_cache(site.redis.port, client="django", prefix="")])
    site.sql("CALL stoker.cache_set('note', %s, 0)", [HOSTILE])
    write_thing(site)
    assert [pickle.loads(site.cache.get(key)) for key in ("row:1", "rows:1", "note")] == [ROW, [ROW], HOSTILE]
    assert site.daemon.verify().returncode == 0


@pytest.mark.parametrize("client, settings, message", [
    ("django", {"value": "{text}"}, 'could run as code: add format = "pickle"'),
    ("laravel", {"value": "x{text}"}, 'could run as code: add format = "php"'),
    ("php", {"format": "json"}, "could run as code"),
    ("django", {"as": "hash"}, "holds raw text"),
    ("django", {"format": "php"}, "cannot read format"),
])
def test_what_a_client_would_run_or_could_not_read_is_refused(site, client, settings, message):
    site.expect_refusal(2, message, set_rule("things", **settings), caches=[redis_cache(1, client=client, prefix="")])


@with_redis
def test_ttl_from_a_column(site):
    site.sql("SET time_zone = '+05:00'; CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, until TIMESTAMP NULL)")
    site.start(set_rule("t", "n:{id}", name="n", value="x", ttl_column="n"),
               set_rule("t", "at:{id}", name="at", value="x", ttl_column="until", ttl="1d"),
               query_rule("q:{id}", "SELECT until FROM t WHERE id = :id", watch("t"), ttl_column="until"))
    site.sql("""INSERT INTO t VALUES (1, 500, NOW() + INTERVAL 500 SECOND), (2, 0, NOW() - INTERVAL 1 SECOND),
                (3, NULL, NULL), (4, UNIX_TIMESTAMP() + 900000, NOW() + INTERVAL 900000 SECOND)""")
    site.wait_settled()
    absent, endless = -2, -1
    for key, ttl in {"n:1": 500, "n:2": absent, "n:3": endless, "n:4": 900000, "at:1": 500, "at:2": absent,
                     "at:3": 86400, "at:4": 86400, "q:1": 500, "q:2": absent, "q:3": endless}.items():
        assert ttl - 60 * (ttl > 0) <= site.cache.redis.ttl(key) <= ttl, key


@with_redis
def test_jitter_spreads_expiry_below_the_ttl(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT seq FROM seq_1_to_200")
    site.start(set_rule("t", ttl="10h", ttl_jitter="1h", prefill=True))
    ttls = sorted(site.cache.redis.ttl(f"t:{row}") for row in range(1, 201))
    assert 9 * 3600 - 60 <= ttls[0] < 9.1 * 3600 and 9.9 * 3600 < ttls[-1] <= 10 * 3600


@with_every_cache
def test_version_never_repeats(site):
    site.sql("CREATE TABLE posts (id INT PRIMARY KEY, author INT)")
    site.start(rule("posts", "version:{author}", action="bump"), fill_window="1s")
    seen = [0]

    def expect_new_version():
        seen.append(int(site.cache.get("version:1")))
        assert seen[-1] > seen[-2]

    site.sql("INSERT INTO posts VALUES (1, 1), (2, 1)")
    site.wait_applied()
    expect_new_version()
    site.daemon.kill()
    site.daemon.start()
    site.wait_settled()
    expect_new_version()
    site.cache.delete("version:1")
    site.sql("DELETE FROM posts WHERE id = 1")
    site.wait_applied()
    expect_new_version()
    site.wait_settled()
    expect_new_version()  # for pages that were filled late, under the first pass's version
    with site.resync("posts_rule", "TRUNCATE"):
        site.sql("TRUNCATE posts")
    expect_new_version()


def test_framework_needs_its_prefix(site):
    site.expect_refusal(2, 'set prefix.*":1:"', set_rule("things"), caches=[redis_cache(1, client="django")])
