"""What a resync does to a cache, and the causes that are not statements."""
import pytest

from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache, set_rule
from harness.waiting import wait_until
from marks import on_all_servers, with_every_cache, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 1)"
TAGS = "CREATE TABLE tags (name VARCHAR(20) PRIMARY KEY)"


@with_memcached
def test_first_start_rewrites_or_removes_what_it_finds(site):
    site.sql(TABLE)
    site.cache.set_many({"t:1": "stale", "t:9": "no such row", "page:1": "stale", "other": "kept"})
    site.start(set_rule("t", value="{v}"), delete_rule("t", "page:{id}", name="page"))
    site.expect_now({"t:1": "1", "t:2": None, "t:9": None, "page:1": None, "other": "kept"})
    assert site.daemon.logged("resync", "t_rule", "first")


@with_every_cache
def test_sweep_matches_fields_by_column_type(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, day DATE, name VARCHAR(9))")
    site.start(delete_rule("t", ["user:{id}", "day:{day}:sum", "name:{name}", "hash:{name|md5}"]))
    ours = ["user:7", "user:-7", "day:2024-02-29:sum", "name:é%20", "hash:" + "0a" * 16]
    others = ["user:7:session", "user:me", "user:", "user:7x", "xuser:7", "day:today:sum", "day:2024-02-29:sums",
              "name:ada:session", "hash:0a", "hash:" + "zz" * 16]
    site.cache.set_many(dict.fromkeys(ours + others, "x"))
    site.sql("TRUNCATE t")
    site.expect_settled(dict.fromkeys(ours) | dict.fromkeys(others, "x"))


def test_text_field_takes_colons_when_the_rule_opts_in(site):
    site.sql(TAGS)
    site.start(delete_rule("tags", "tag:{name}", colons=True))
    site.cache.set("tag:a:b", "x")
    site.sql("TRUNCATE tags")
    site.expect_settled({"tag:a:b": None})


def test_row_that_needs_colons_is_pointed_out(site):
    site.sql(TAGS)
    site.start(delete_rule("tags", "tag:{name}"))
    site.cache.set("tag:a:b", "x")
    site.sql("INSERT INTO tags VALUES ('a:b')")
    site.expect({"tag:a:b": None})
    site.daemon.wait_logged("tags_rule", "colons")


@on_all_servers
def test_write_through_a_merge_table(site):
    columns = "(id INT PRIMARY KEY, v INT)"
    site.sql(f"CREATE TABLE t {columns} ENGINE = MyISAM; CREATE TABLE twin {columns} ENGINE = MyISAM;"
             f"CREATE TABLE o (id INT) ENGINE = MyISAM; CREATE TABLE merged {columns} ENGINE = MERGE UNION = (t);"
             "INSERT INTO t VALUES (1, 1); INSERT INTO twin VALUES (1, 1)")
    site.start(set_rule("t", value="{v}", prefill=True))
    with site.no_resync():
        site.sql("UPDATE t, twin SET t.v = 2, twin.v = 2;"
                 "LOCK TABLES t WRITE, o WRITE; INSERT INTO o VALUES (1); UNLOCK TABLES; TRUNCATE twin")
        site.expect_settled({"t:1": "2"})
    site.sql("UPDATE merged SET v = 3")
    site.expect_settled({"t:1": "3"})
    with site.resync("t_rule", "TRUNCATE on shop.merged"):
        site.sql("TRUNCATE merged")
    site.expect_now({"t:1": None})


@on_all_servers
@with_memcached
@pytest.mark.parametrize("then", ["DROP TABLE merged", "DROP TABLE merged; CREATE TABLE merged (id INT)",
                                  "ALTER TABLE merged ENGINE = InnoDB"])
def test_merge_table_that_is_gone_when_stoker_reads_its_truncate(site, then):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM; INSERT INTO t VALUES (1);"
             "CREATE TABLE merged (id INT PRIMARY KEY) ENGINE = MERGE UNION = (t)")
    site.start(set_rule("t", value="{id}", prefill=True))
    site.wait_settled()
    site.daemon.stop()
    site.sql(f"TRUNCATE merged; {then}")
    site.daemon.start()
    site.expect_settled({"t:1": None})


@with_every_cache
def test_warm_rule_is_not_emptied_first(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    site.insert("t", ((row_id, 1) for row_id in range(1000)))
    site.start(set_rule("t", value="{v}", prefill=True), prefill_rate=2000, sweep_rate=2000)
    warm, finished = site.selected(), site.daemon.resyncs()
    site.sql("SET binlog_format = STATEMENT; UPDATE t SET v = 1 WHERE id = 0; INSERT INTO t VALUES (-1, 1)")
    wait_until(lambda: site.expect_now(warm) or site.daemon.resyncs() != finished, "the resync")
    site.expect_settled({"t:-1": "1"})


def start_slow_sweep(site):
    site.sql(TABLE)
    site.start(delete_rule("t"), sweep_rate=500)
    keys = [f"t:{row_id}" for row_id in range(1500)]
    site.cache.set_many(dict.fromkeys(keys, "old"))
    site.sql("TRUNCATE t")
    wait_until(lambda: None in site.cache.get_many(keys).values(), "the sweep to begin")
    assert any(site.cache.get_many(keys).values()), "sweep_rate was not kept"
    return keys


def test_cause_during_a_resync_queues_another(site):
    keys = start_slow_sweep(site)
    site.cache.set("t:9999", "stored after the keys were listed")
    site.sql("TRUNCATE t")
    site.expect_settled(dict.fromkeys(keys + ["t:9999"]))


@with_memcached
def test_unfinished_resync_survives_a_crash(site):
    keys = start_slow_sweep(site)
    site.daemon.kill()
    site.daemon.start()
    site.expect_settled(dict.fromkeys(keys))


@on_all_servers
@with_memcached
@pytest.mark.parametrize("loss", ["purge_binlogs", "reset_binlogs"])
def test_lost_binlog_is_reported_and_repaired(site, loss):
    site.use_own_database()
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True)).stop()
    site.sql("DELETE FROM t WHERE id = 1; UPDATE t SET v = 2")
    getattr(site.db, loss)()
    site.daemon.start()
    site.expect_settled({"t:1": None, "t:2": "2"})
    assert site.daemon.logged("resync", "t_rule", "purge|reset|gap|no longer")


@with_memcached
def test_reset_binlog_that_has_grown_past_the_checkpoint(site):
    site.use_own_database()
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True)).stop()
    site.sql("DELETE FROM t WHERE id = 1")
    site.db.admin.sql("DO SLEEP(1)")  # binlog files are dated in whole seconds
    site.db.reset_binlogs()
    site.sql(";".join(f"INSERT INTO t VALUES ({row_id}, 1)" for row_id in range(3, 20)))
    site.daemon.start()
    site.expect_settled(site.selected() | {"t:1": None})


def test_source_crash_that_lost_commits(site):
    site.use_own_database("--innodb-flush-log-at-trx-commit=1")
    site.sql(TABLE)
    site.start(set_rule("t", value="{v}", prefill=True))
    site.db.admin.sql("DO SLEEP(2)")  # a server tells its start only to the second
    with site.resync("t_rule", "restart|crash|lost"):
        site.db.unlogged("UPDATE shop.t SET v = 2")  # stands for a commit that the binlog lost
        site.db.kill()
        site.db.start()
    site.expect(site.selected())


@with_memcached
def test_changed_rule_is_resynced_and_others_are_not(site):
    site.sql(TABLE)
    page = delete_rule("t", "page:{id}", name="page")
    site.start(set_rule("t", value="{v}", prefill=True), page)
    site.cache.set("page:1", "html")
    site.daemon.restart(rules=[set_rule("t", columns=["v"], prefill=True), page])
    site.expect_now({"t:1": '{"v":1}', "page:1": "html"})
    assert site.daemon.logged("resync", "t_rule", "change")


@with_memcached
def test_keys_of_a_changed_or_removed_template_are_swept(site):
    site.sql(TABLE)
    site.start(set_rule("t", "old:{id}", value="{v}", prefill=True),
               set_rule("t", "removed:{id}", name="removed", value="{v}", prefill=True))
    site.expect_now({"old:1": "1", "removed:1": "1"})
    site.daemon.restart(rules=[set_rule("t", "new:{id}", value="{v}", prefill=True)])
    site.expect_settled({"old:1": None, "removed:1": None, "new:1": "1"})


@with_memcached
def test_cache_address_that_leads_to_another_server(site):
    site.sql(TABLE)
    proxy = site.proxy_to(site.memcached)
    site.start(set_rule("t", value="{v}", prefill=True), caches=[memcached_cache(proxy.port)])
    standby = CacheClient(site.new_memcached().port)
    standby.set_many({"t:1": "stale", "t:9": "no such row"})
    with site.resync("t_rule", "cache"):
        proxy.redirect(standby.port)
    site.expect_now({"t:1": "1", "t:2": "1", "t:9": None}, standby)
