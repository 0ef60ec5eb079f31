"""A table that is locked just after DDL on it, as in a dump's load, so that stoker cannot read its definition."""
import signal

import pytest

from harness.config import query_rule, set_rule, watch
from harness.process import suspend

TABLES = """CREATE TABLE good (id INT PRIMARY KEY, v INT);
            CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)"""
GOOD = set_rule("good", value="{v}")
ROW = set_rule("t", value="{v}")
QUERY = query_rule("v:{id}", "SELECT v FROM t WHERE id = :id", watch("t"), **{"as": "scalar"})


@pytest.fixture
def loader(site):
    """A connection whose lock ends with the scenario."""
    site.sql(TABLES)
    with site.db.connect() as connection:
        yield connection


def expect_good_rule_to_work(site):
    site.sql("REPLACE INTO good VALUES (1, 7)")
    site.expect_eventually({"good:1": "7"})
    assert not site.daemon.logged("not streaming")


def expect_values_again(site, key):
    """Nothing shows when the definition has been read again, but that a change then sets its key."""
    def is_set(_):
        site.sql("UPDATE t SET v = v + 1 WHERE id = 1")
        site.wait_settled()
        return site.cache.get(key) == str(site.db.admin.value("SELECT v FROM shop.t WHERE id = 1")).encode()
    site.daemon.wait_status(is_set, f"a value for {key}")


@pytest.mark.parametrize("statement", ["ALTER TABLE t DISABLE KEYS", "CREATE INDEX by_v ON t (v)"])
def test_changes_under_the_lock_delete_keys_and_need_no_resync(site, loader, statement):
    site.start(GOOD, ROW, QUERY)
    site.sql("UPDATE t SET v = 2")
    site.expect_settled({"t:1": "2", "v:1": "2"})
    with site.no_resync():
        loader.sql(f"LOCK TABLES t WRITE; {statement}; UPDATE t SET v = 3")
        expect_good_rule_to_work(site)
        site.expect_eventually({"v:1": None})
        assert site.cache.get("t:1") in (None, b"3")
        loader.sql("UNLOCK TABLES")
        expect_values_again(site, "v:1")
        expect_values_again(site, "t:1")


def test_definition_that_changed_under_the_lock_is_read_after_it(site, loader):
    site.start(GOOD, set_rule("t", value="{v}", prefill=True))
    site.expect_settled({"t:1": "1"})
    loader.sql("""LOCK TABLES t WRITE; ALTER TABLE t MODIFY v INT FIRST; ALTER TABLE t DISABLE KEYS;
                  INSERT INTO t (id, v) VALUES (2, 20); UPDATE t SET v = 10 WHERE id = 1""")
    expect_good_rule_to_work(site)
    loader.sql("UNLOCK TABLES")
    site.expect_eventually({"t:1": "10", "t:2": "20", "t:10": None, "t:20": None})
    site.daemon.wait_ready()


def test_table_of_a_pattern_that_is_locked_from_its_creation(site, loader):
    daemon = site.start(GOOD, set_rule("p_{n}", "p:{n}:{id}", value="{id}", prefill=True))
    suspend(daemon.process)
    loader.sql("""CREATE TABLE p_a (id INT PRIMARY KEY); LOCK TABLES p_a WRITE; ALTER TABLE p_a DISABLE KEYS;
                  INSERT INTO p_a VALUES (1)""")
    daemon.process.send_signal(signal.SIGCONT)
    expect_good_rule_to_work(site)
    loader.sql("UNLOCK TABLES")
    site.expect_eventually({"p:a:1": "1"})
    daemon.wait_ready()
