"""Rows with ':' in a text field of the key, whose keys no template can tell from other applications'."""
import pytest

from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache, query_rule, set_rule, watch
from marks import on_mariadb, with_memcached

pytestmark = [on_mariadb, with_memcached]

TAGS = "CREATE TABLE tags (name VARCHAR(20) PRIMARY KEY); INSERT INTO tags VALUES ('Help:Index'), ('plain')"
DELETES = delete_rule("tags", "tag:{name}")
STORES = set_rule("tags", "tag:{name}", value="{name}")
QUERIES = query_rule("tag:{name}", "SELECT 1 FROM tags WHERE name = :name", watch("tags"), **{"as": "row"})


@pytest.mark.parametrize("rule", [DELETES, STORES | {"prefill": True}, QUERIES], ids=["delete", "prefill", "query"])
def test_truncate_removes_the_keys_of_old_and_new_rows_and_no_other(site, rule):
    site.sql(TAGS)
    daemon = site.start(rule)
    site.sql("INSERT INTO tags VALUES ('a:b')")
    site.wait_settled()
    daemon.stop()
    site.cache.set_many(dict.fromkeys(["tag:Help:Index", "tag:a:b", "tag:plain:session"], "x"))
    site.sql("TRUNCATE tags")
    daemon.start()
    site.expect_settled({"tag:Help:Index": None, "tag:a:b": None, "tag:plain:session": "x"})
    assert daemon.get("/healthz")[0] == 200


def test_resync_rewrites_the_key_of_a_row_that_the_stream_never_showed(site):
    site.sql(TAGS)
    daemon = site.start(STORES)
    site.db.unlogged("INSERT INTO shop.tags VALUES ('a:b')")
    site.cache.set("tag:a:b", "stale")
    with site.resync("tags_rule", "operator"):
        daemon.command("resync")
    site.expect_now({"tag:a:b": "a:b"})


def test_removed_rule_takes_its_colon_keys_with_it(site):
    site.sql(TAGS)
    daemon = site.start(STORES | {"prefill": True})
    site.wait_settled()
    daemon.restart(rules=[delete_rule("tags", "page:{name}")])
    site.expect_settled({"tag:Help:Index": None})


def test_one_search_serves_each_server_of_a_pool(site):
    site.sql(TAGS)
    site.sql("INSERT INTO tags SELECT CONCAT(seq, ':') FROM seq_1_to_20")
    ports = [site.memcached.port, site.new_memcached().port]
    site.start(DELETES, caches=[memcached_cache(*ports)])
    keys = [f"tag:{i}:" for i in range(1, 21)]
    for port in ports:
        CacheClient(port).set_many(dict.fromkeys(keys, "x"))
    site.sql("TRUNCATE tags")
    for port in ports:
        site.expect_settled(dict.fromkeys(keys), CacheClient(port))


def test_only_the_first_resync_scans_the_table(site):
    site.sql(TAGS)
    site.set_global("log_output", "TABLE")
    site.db.admin.sql("TRUNCATE mysql.general_log")
    site.set_global("general_log", 1)
    daemon = site.start(DELETES)
    site.wait_settled()
    daemon.restart()
    site.cache.set("tag:Help:Index", "x")
    with site.resync("tags_rule", "operator"):
        daemon.command("resync")
    site.expect_now({"tag:Help:Index": None})
    log = site.db.admin.sql("SELECT argument FROM mysql.general_log WHERE command_type IN ('Query', 'Execute')")
    assert sum("LIKE '%:%'" in str(statement) for statement, in log) == 1
