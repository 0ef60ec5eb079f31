"""Warming a cache from the table, beside the live stream."""
import random

import pytest

from harness.config import set_rule
from marks import with_both_caches, with_every_cache, with_memcached

ROWS = 6000

# Primary keys, and the key columns of row n. Their order in the index differs from the order of their text.
PRIMARY_KEYS = {
    "signed": ("a BIGINT", lambda n: [(n - ROWS // 2) * 10 ** 15]),
    "unsigned": ("a BIGINT UNSIGNED", lambda n: [2 ** 64 - 1 - n]),
    "decimal": ("a DECIMAL(30,20)", lambda n: [f"1.{n:020}"]),
    "text": ("a VARCHAR(20)", lambda n: ["aB'é\\Z"[n % 6] + str(n)]),
    "latin1": ("a VARCHAR(20) CHARSET latin1", lambda n: ["zåÄö€"[n % 5] + str(n)]),
    "binary": ("a BINARY(4)", lambda n: [(n * 700001).to_bytes(4, "little")]),
    "timestamp": ("a TIMESTAMP(6) DEFAULT '2020-01-01'", lambda n: [f"2024-03-10 02:30:00.{n:06}"]),
    "float": ("a FLOAT", lambda n: [n / 7]),
    "composite": ("a INT, b VARCHAR(9)", lambda n: [n % 3 - 1, f"k{n}"]),
    "enum first": ("a ENUM('z', 'm', 'a'), b INT", lambda n: ["zma"[n % 3], n]),
    "bit first": ("a BIT(9), b INT", lambda n: [n % 3 * 200, n]),
}


def create_rows(site, count=ROWS):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    site.insert("t", ((row_id, 0) for row_id in range(count)))


def wait_prefilled(site, rows):
    status = site.daemon.wait_status(lambda status: status["rules"][0]["prefill"]["rows"] >= rows, f"{rows} rows")
    assert status["rules"][0]["state"] == "prefilling"
    return status["rules"][0]["prefill"]


@with_every_cache
def test_ready_means_warm(site):
    create_rows(site)
    end = site.db.binlog_end()
    site.start(set_rule("t", prefill=True))
    site.expect_now(site.selected())
    assert site.db.binlog_end() == end


def test_rule_without_prefill_starts_cold(site):
    create_rows(site, 2)
    site.start(set_rule("t"))
    site.expect_settled({"t:0": None, "t:1": None})


@pytest.mark.parametrize("kind", PRIMARY_KEYS)
def test_any_primary_key(site, kind):
    definition, key_of = PRIMARY_KEYS[kind]
    site.sql(f"CREATE TABLE t ({definition}, id INT UNIQUE, PRIMARY KEY ({', '.join('ab'[:len(key_of(0))])}))")
    site.insert("t", (key_of(n) + [n] for n in range(ROWS)))
    site.start(set_rule("t", value="{id}", prefill=True), prefill_rate=2 * ROWS)
    site.expect_now({f"t:{n}": str(n) for n in range(ROWS)})


@pytest.mark.parametrize("keys", ["UNIQUE (id)", "PRIMARY KEY (id DESC)", "UNIQUE (id), PRIMARY KEY (name(4))"])
def test_unusual_index(site, keys):
    site.sql(f"CREATE TABLE t (id INT, name VARCHAR(20), {keys})")
    site.insert("t", ((n, f"{n:04} and more") for n in range(ROWS)))
    site.start(set_rule("t", value="{id}", prefill=True), prefill_rate=2 * ROWS)
    site.expect_now({f"t:{n}": str(n) for n in range(ROWS)})


def test_takes_no_row_locks_and_sees_no_open_transaction(site):
    create_rows(site, 2)
    site.sql("BEGIN; UPDATE t SET v = 1")
    site.start(set_rule("t", value="{v}", prefill=True))
    site.expect_now({"t:0": "0", "t:1": "0"})
    site.sql("COMMIT")
    site.expect({"t:0": "1", "t:1": "1"})


def test_slow_prefill_shows_progress_and_lets_the_stream_pass(site):
    create_rows(site, 20000)
    site.configure(set_rule("t", value="{v}", prefill=True), prefill_rate=500).launch()
    progress = wait_prefilled(site, 1000)
    assert 0 < progress["rows_per_second"] < 1500
    assert progress["seconds_left"] > 0
    site.sql("UPDATE t SET v = 1 WHERE id = 19999")
    site.expect({"t:0": "0", "t:19998": None, "t:19999": "1"})
    assert site.daemon.get("/readyz")[0] == 503
    site.daemon.wait_logged("t_rule", "prefill", r"\d+ rows", "left")


@with_every_cache
def test_writes_during_a_prefill_win(site):
    rng = random.Random(1)
    create_rows(site)
    site.configure(set_rule("t", value="{v}", prefill=True), prefill_rate=ROWS).launch()
    while site.daemon.get("/readyz")[0] != 200:
        site.sql(f"UPDATE t SET v = v + 1 WHERE id % 50 = {rng.randrange(50)};"
                 f"DELETE FROM t WHERE id = {rng.randrange(ROWS)}")
    site.expect_settled({b"t:%d" % row_id: None for row_id in range(ROWS)} | site.selected())


@with_memcached
def test_resumes_after_a_crash(site):
    create_rows(site, 20000)
    site.configure(set_rule("t", value="{v}", prefill=True), prefill_rate=4000).launch()
    wait_prefilled(site, 12000)
    site.daemon.kill()
    site.sql("UPDATE t SET v = 1 WHERE id IN (0, 19999)")
    writes = site.cache.stat("cmd_set")
    site.daemon.start()
    site.expect_settled(site.selected())
    assert site.cache.stat("cmd_set") - writes < 20000


@with_memcached
def test_starts_over_if_the_cache_restarted_during_the_crash(site):
    create_rows(site)
    site.configure(set_rule("t", value="{v}", prefill=True), prefill_rate=1500).launch()
    wait_prefilled(site, 3000)
    site.daemon.kill()
    site.memcached.restart()
    site.daemon.configure(prefill_rate=0)
    site.daemon.start()
    site.expect_now(site.selected())


def test_truncate_during_a_prefill_leaves_nothing(site):
    create_rows(site)
    site.configure(set_rule("t", value="{v}", prefill=True), prefill_rate=2000).launch()
    wait_prefilled(site, 1)
    site.sql("TRUNCATE t")
    site.expect_settled({f"t:{row_id}": None for row_id in range(ROWS)})


@with_memcached
def test_runs_again_when_memcached_restarts(site):
    create_rows(site, 100)
    site.start(set_rule("t", prefill=True))
    with site.resync("t_rule", "restart|empty"):
        site.memcached.restart()
    site.expect_now(site.selected())


@with_both_caches
def test_runs_again_when_the_cache_is_flushed(site):
    create_rows(site, 100)
    site.start(set_rule("t", prefill=True))
    assert site.cache.command("flush_all") == b"OK"
    site.expect_eventually(site.selected())


def test_refresh_repairs_what_the_binlog_never_showed(site):
    create_rows(site, 3)
    site.start(set_rule("t", value="{v}", prefill=True, refresh="1s"))
    for value in 1, 2:
        site.db.unlogged(f"UPDATE shop.t SET v = {value} WHERE id = 0")
        site.cache.delete("t:1")
        site.expect_eventually({"t:0": str(value), "t:1": "0"})
