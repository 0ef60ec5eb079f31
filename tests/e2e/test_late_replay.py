"""After a restart, the binlog before the checkpoint is read again for the keys whose late pass was still to come."""
from harness.config import delete_rule, query_rule, set_rule, watch
from marks import with_memcached

pytestmark = with_memcached


def test_keys_of_rows_patterns_and_lookups_are_found_again(site):
    site.sql("""CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE link (id INT PRIMARY KEY, t INT);
                CREATE TABLE p_a (id INT PRIMARY KEY); INSERT INTO t VALUES (1, 1); INSERT INTO link VALUES (5, 1)""")
    linked = query_rule("linked:{id}", "SELECT v FROM link JOIN t ON t.id = link.t WHERE link.id = :id",
                        watch("link"), watch("t", lookup="SELECT id FROM link WHERE t = :id"), **{"as": "scalar"})
    rules = [set_rule("t", value="{v}"), delete_rule("p_{n}", "p:{n}:{id}"), linked]
    daemon = site.start(*rules, late_fill_window="1h")
    site.sql("UPDATE t SET v = 2; INSERT INTO p_a VALUES (1)")
    site.expect_settled({"t:1": "2", "linked:5": "2"})
    daemon.stop()
    site.cache.set_many({"t:1": "stale", "p:a:1": "stale", "linked:5": "stale", "p:a:2": "unchanged"})
    daemon.configure(late_fill_window="1s")
    daemon.start()
    daemon.wait_status(lambda _: b"stale" not in site.cache.get_many(["t:1", "p:a:1", "linked:5"]).values(),
                       "the late pass")
    site.expect_now({"p:a:2": "unchanged"})
    assert not any(daemon.resyncs().values())
