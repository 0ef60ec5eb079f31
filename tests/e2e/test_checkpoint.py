"""Stops, crashes and damaged state lose no change."""
import random

import pytest

from harness.config import delete_rule, set_rule
from harness.waiting import wait_until
from marks import on_all_servers, with_memcached

pytestmark = with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"

DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:len(data) // 2],
    "last bytes lost": lambda data: data[:-3],
    "one bit flipped": lambda data: bytes(byte ^ (index == len(data) // 2) for index, byte in enumerate(data)),
    "noise": lambda data: random.Random(1).randbytes(len(data)),
}


def random_writes(rng, count):
    templates = ["REPLACE INTO t VALUES ({0}, {1})",
                 "UPDATE t SET v = {1} WHERE id = {0}",
                 "DELETE FROM t WHERE id = {0}"]
    return ";".join(rng.choice(templates).format(rng.randrange(300), rng.randrange(10 ** 6)) for _ in range(count))


@on_all_servers
def test_kill_9_amid_writes_loses_nothing(site):
    rng = random.Random(1)
    site.sql(TABLE)
    site.start(set_rule("t"))
    for _ in range(6):
        site.sql(random_writes(rng, rng.randrange(1, 200)))
        site.daemon.kill()
        site.sql(random_writes(rng, 50))
        site.daemon.launch()
        if rng.randrange(3):
            site.daemon.wait_status(lambda status: status["rows"] > 0, "the replay to begin")
    site.expect_settled({b"t:%d" % row_id: None for row_id in range(300)} | site.selected())


def test_kill_9_inside_a_large_transaction_loses_nothing(site):
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}"))
    site.insert("t", ((row_id, row_id) for row_id in range(40000)))
    wait_until(lambda: site.cache.get("t:0"), "the first row")
    site.daemon.kill()
    site.daemon.start()
    site.expect_settled({f"t:{row_id}": str(row_id) for row_id in range(40000)})


def test_clean_restart_leaves_the_applications_keys(site):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 1)")
    site.start(delete_rule("t"))
    site.cache.set_many({"t:1": "filled", "t:2": "filled"})
    site.daemon.stop()
    site.sql("UPDATE t SET v = 2 WHERE id = 2")
    site.daemon.start()
    site.expect_settled({"t:1": "filled", "t:2": None})


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_file_is_reported_and_resynced(site, damage):
    site.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 1)")
    site.start(set_rule("t", prefill=True)).stop()
    site.sql("UPDATE t SET v = 2 WHERE id = 1; DELETE FROM t WHERE id = 2")
    checkpoint = site.daemon.state_dir / "checkpoint"
    checkpoint.write_bytes(DAMAGE[damage](checkpoint.read_bytes()))
    site.daemon.start()
    site.expect_now({"t:1": '{"id":1,"v":2}', "t:2": None})
    assert site.daemon.logged("damaged")


def test_second_daemon_on_one_state_directory_is_refused(site):
    site.sql(TABLE)
    first = site.start(set_rule("t"))
    site.expect_refusal(1, "in use|another|lock", set_rule("t"), state_dir=str(first.state_dir))


def test_state_directory_that_cannot_be_made_is_refused(site):
    site.sql(TABLE)
    (site.directory / "file").touch()
    site.expect_refusal(1, "file/state", set_rule("t"), state_dir=str(site.directory / "file" / "state"))
