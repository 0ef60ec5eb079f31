"""A backlog costs the cache no more writes than its keys need."""
import time

import pytest

from harness.config import delete_rule, reader, set_rule
from harness.metrics import Metrics
from marks import on, on_mariadb, on_mysql, on_mysql_from_8, with_memcached

pytestmark = with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)"
RULE = set_rule("t", value="{v}")
AGED = 2.2  # seconds: more than the fence's grace and a fill_window of 1 s


def deletes(site):
    return site.cache.stat("delete_hits") + site.cache.stat("delete_misses")


def repeat(site, count, statement):
    site.sql(f"CREATE PROCEDURE p(n INT) BEGIN WHILE n > 0 DO {statement}; SET n = n - 1; END WHILE; END")
    return lambda: site.sql(f"CALL p({count})")


def test_one_transaction_writes_each_key_once_a_pass(site):
    site.sql("CREATE TABLE digits (n INT); CREATE TABLE posts (id INT AUTO_INCREMENT PRIMARY KEY, author INT)")
    site.insert("digits", ([n] for n in range(1000)))
    site.start(delete_rule("posts", "posts_by:{author}", name="by"), delete_rule("posts", "front_page", name="front"))
    keys = ["front_page", *(f"posts_by:{author}" for author in range(1000))]
    site.cache.set_many(dict.fromkeys(keys, "old"))
    site.sql("INSERT INTO posts (author) SELECT a.n FROM digits a JOIN digits b ON b.n < 50")
    site.expect_settled(dict.fromkeys(keys))
    assert len(keys) <= deletes(site) <= 2 * len(keys)  # a second pass can join a first that is still queued


def test_commits_of_a_backlog_share_their_writes(site):
    site.sql(TABLE)
    write = repeat(site, 2000, "UPDATE t SET v = v + 1")
    daemon = site.start(RULE)
    site.wait_settled()
    with daemon.stopped():
        write()
    site.expect_settled({"t:1": "2000", "t:2": "2000", "t:3": "2000"})
    assert site.cache.stat("cmd_set") < 3 * 2000 / 4
    assert Metrics(daemon)("commit_to_cache_seconds_count") == 2000


@on_mariadb
def test_commits_that_come_one_by_one_are_each_written(site):
    site.sql(TABLE)
    site.start(RULE, fill_window="0s")
    for value in range(1, 21):
        site.sql(f"UPDATE t SET v = {value} WHERE id = 1")
        site.expect({"t:1": str(value)})
    assert site.cache.stat("cmd_set") == 20


@on_mariadb
@pytest.mark.parametrize("statement, left", [("TRUNCATE t", None), ("ALTER TABLE t ADD w INT", "1")])
def test_batch_goes_before_the_statement_that_follows_it(site, statement, left):
    site.sql(TABLE)
    daemon = site.start(RULE)
    with daemon.frozen():
        site.sql(f"UPDATE t SET v = 1; {statement}; REPLACE INTO t (id, v) VALUES (1, 2)")
    site.expect_settled({"t:1": "2", "t:2": left, "t:3": left})


@on_mariadb
def test_batch_outlives_its_stream(site):
    site.sql(TABLE)
    daemon = site.start(RULE)
    with site.no_resync():
        with daemon.frozen():
            site.sql("UPDATE t SET v = 1")
            stream = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"
            time.sleep(0.1)  # lets the server send the commit; if it has not, the next stream brings it
            site.sql(f"KILL {site.db.admin.value(stream)}")
        site.expect_settled({"t:1": "1", "t:2": "1", "t:3": "1"})


def catch_up(site, pause, **settings):
    site.sql(TABLE)
    daemon = site.start(delete_rule("t"), **settings)
    site.wait_settled()
    with daemon.stopped():
        site.sql("UPDATE t SET v = 1")
        site.cache.set("t:1", "old")
        time.sleep(pause)
    site.expect_settled({"t:1": None})
    return daemon.status()


@on_mysql_from_8
def test_old_commit_skips_the_second_pass_but_not_the_late_one(site):
    status = catch_up(site, AGED, fill_window="1s")
    assert (status["second_passes"], status["late_pass"]["entries"]) == (0, 3)


@on_mysql
def test_young_commit_gets_its_second_pass(site):
    """A session's own timestamp does not count as the commit's."""
    site.sql("SET timestamp = UNIX_TIMESTAMP() - 3600")
    assert catch_up(site, 0, fill_window="3s")["second_passes"] == 3


@on_mysql
def test_age_does_not_count_after_a_crash(site):
    """A write on the dead daemon's connection may yet land."""
    site.sql(TABLE)
    daemon = site.start(delete_rule("t"), fill_window="1s")
    site.wait_settled()
    daemon.kill()
    site.sql("UPDATE t SET v = 1")
    time.sleep(AGED)
    daemon.start()
    assert site.wait_settled()["second_passes"] == 3


@on("mariadb", "mysql-5.7")
def test_commit_of_unknown_age_gets_its_second_pass(site):
    assert catch_up(site, AGED, fill_window="1s")["second_passes"] == 3


@on_mysql
@pytest.mark.parametrize("has_reader", [False, True])
def test_age_does_not_count_with_a_reader_or_without_a_late_pass(site, has_reader):
    settings = {"readers": [reader(site.db.port)]} if has_reader else {"late_fill_window": "0s"}
    assert catch_up(site, AGED, fill_window="1s", **settings)["second_passes"] == 3
