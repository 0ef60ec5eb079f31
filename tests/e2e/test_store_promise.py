"""The promise holds for applications that use the store's leases and stale values."""
import json
import re

from harness.config import delete_rule, embedded_cache, set_rule
from marks import on_mariadb, with_both_caches
from store.wire import Connection


def cas_of(reply):
    return int(re.search(rb" c(\d+)", reply)[1])


@on_mariadb
def test_commit_ends_leases_and_stale_values(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(10)); INSERT INTO t VALUES (1, 'old')")
    site.start(set_rule("t", "row:{id}", name="row", value="{v}", prefill=True),
               delete_rule("t", "page:{id}", name="page"))
    site.wait_settled()
    with Connection(site.cache.port) as app:
        page, row = app.ask(b"mg page:1 c N1000\r\n"), app.ask(b"md row:1 I q\r\nmg row:1 c v\r\n")
        assert page.endswith(b" W\r\n") and row.endswith(b" X W\r\nold\r\n")
        site.sql("UPDATE t SET v = 'new'")
        site.wait_settled()
        assert app.ask(b"ms page:1 3 C%d\r\nold\r\nmg page:1 N1000\r\n" % cas_of(page)) == b"NF\r\nHD W\r\n"
        for key, lease in (b"page:1", page), (b"row:1", row):
            for flags in b"", b"I":
                assert app.ask(b"ms %s 3 C%d %s\r\nold\r\n" % (key, cas_of(lease), flags)) == b"EX\r\n"
        assert app.ask(b"mg row:1 v\r\nmg page:1 v\r\n") == b"VA 3\r\nnew\r\nVA 0 Z\r\n\r\n"


@on_mariadb
@with_both_caches
def test_verify_passes_over_leases_and_takes_none(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(10))")
    site.start(set_rule("t", value="{v}"))
    site.sql("INSERT INTO t VALUES (1, 'leased'), (2, 'given up'), (3, 'marked'), (4, 'emptied'), (5, '')")
    site.wait_settled()
    with Connection(site.cache.port) as app:
        app.ask(b"md t:1\r\nmg t:1 N100\r\nmg t:9 N100\r\nmd t:2\r\nmg t:2 N100\r\nmd t:2 I\r\nmd t:3 I\r\n")
        site.cache.set("t:4", "")
        counts = json.loads(site.daemon.verify("--json").stdout)["rules"][0]
        assert (counts["checked"], counts["stale"], counts["orphaned"]) == (3, 1, 0)
        assert app.ask(b"mg t:1\r\nmg t:2\r\nmg t:3\r\n") == b"HD Z\r\nHD X W\r\nHD X W\r\n"


@on_mariadb
def test_prefill_spares_the_hot_keys(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT);"
             "INSERT INTO t SELECT seq, REPEAT('v', 2000) FROM seq_1_to_10000")
    site.start(set_rule("t", prefill=True), caches=[embedded_cache(site.cache.port, memory="4MB")])
    site.wait_settled()
    hot = {f"hot:{number}": b"h" * 220 for number in range(2000)}
    site.cache.set_many(hot)
    assert site.cache.get_many(hot) == hot
    evictions = site.cache.stat("evictions")
    site.sql("ALTER TABLE t ADD w INT")  # the resync prefills again
    site.wait_settled()
    assert site.cache.stat("evictions") > evictions + 5000
    assert site.cache.get_many(hot) == hot
