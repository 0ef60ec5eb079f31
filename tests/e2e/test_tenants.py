"""Table patterns, and shards that share a cache."""
import pytest

from harness.config import delete_rule, query_rule, set_rule, source, watch
from marks import on_mariadb, with_memcached

pytestmark = with_memcached

ORDERS = set_rule("shop_{tenant}.orders", "order:{tenant|urlencode}:{id}", value="{tenant}/{item}", prefill=True)
PAGES = delete_rule("shop_{tenant}.orders", "page:{tenant|urlencode}:{id}", name="page")
COUNTS = query_rule("count:{tenant|urlencode}", "SELECT COUNT(*) FROM `shop_{tenant}`.orders",
                    watch("shop_{tenant}.orders"), prefill=True, **{"as": "scalar"})


def add_tenant(site, name, table="orders"):
    database = "`shop_%s`" % name.replace("`", "``")
    site.sql(f"""CREATE DATABASE {database}; CREATE TABLE {database}.{table} (id INT PRIMARY KEY, item VARCHAR(9));
                 INSERT INTO {database}.{table} VALUES (1, 'tea')""")


def test_tables_now_and_later_each_have_their_own_keys(site):
    add_tenant(site, "a")
    site.start(ORDERS, COUNTS)
    add_tenant(site, "b`{x}")
    add_tenant(site, "c", "staging")
    site.sql("RENAME TABLE shop_c.staging TO shop_c.orders; INSERT INTO shop_a.orders VALUES (2, 'jam')")
    site.expect_settled({"order:a:2": "a/jam", "order:b%60%7Bx%7D:1": "b`{x}/tea", "order:c:1": "c/tea",
                         "count:a": "2", "count:b%60%7Bx%7D": "1"})
    assert site.daemon.verify().returncode == 0
    site.cache.set("order:a:1", "not resynced")
    site.sql("DROP DATABASE shop_c")
    site.expect_settled({"order:c:1": None, "count:c": None, "order:a:1": "not resynced"})


def test_tables_that_come_and_go_while_stoker_is_stopped(site):
    add_tenant(site, "kept")
    add_tenant(site, "old")
    site.start(ORDERS, PAGES)
    site.wait_settled()
    site.daemon.stop()
    add_tenant(site, "new")
    add_tenant(site, "brief")
    site.cache.set_many({f"page:{tenant}:1": "html" for tenant in ("kept", "old", "brief")})
    site.sql("DROP DATABASE shop_old; DROP DATABASE shop_brief")
    site.daemon.start()
    site.expect_settled({"order:new:1": "new/tea", "order:old:1": None, "page:old:1": None, "page:brief:1": None,
                         "page:kept:1": "html"})
    site.daemon.restart()
    assert {rule["key"] for rule in site.daemon.status()["rules"] if rule["name"] == "page"} == {
        "page:kept:{id}", "page:new:{id}"}


@on_mariadb
def test_odd_table_breaks_only_its_own_rule(site):
    add_tenant(site, "a")
    site.sql("CREATE DATABASE shop_odd; CREATE TABLE shop_odd.orders (id INT PRIMARY KEY)")
    site.configure(ORDERS).launch()
    site.expect_eventually({"order:a:1": "a/tea"})
    assert "shop_odd.orders has no column item" in site.daemon.get("/healthz")[1]


@on_mariadb
def test_tables_can_share_keys_by_owns(site):
    site.sql(
        "CREATE TABLE t0 (id INT PRIMARY KEY); CREATE TABLE t1 LIKE t0;"
        "INSERT INTO t0 VALUES (2); INSERT INTO t1 VALUES (3)"
    )
    site.start(set_rule("t{n}", "t:{id}", value="x", owns="id % 2 = {n}", prefill=True))
    site.sql("TRUNCATE t0")
    site.expect_settled({"t:2": None, "t:3": "x"})


@on_mariadb
def test_resync_of_one_shard_leaves_the_others_keys(site):
    shards = [site.db, site.new_database()]
    daemons = []
    for number, shard in enumerate(shards):
        shard.connect().sql(f"CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES ({number}), ({number + 2})")
        daemons.append(
            site.start(set_rule("t", value="x", owns=f"id % 2 = {number}", prefill=True), source=source(shard.port)))
    site.daemon = daemons[0]
    site.sql("INSERT INTO t VALUES (1); DELETE FROM t WHERE id = 1; TRUNCATE t")
    site.expect_settled({"t:0": None, "t:1": "x", "t:2": None, "t:3": "x"})
    assert site.daemon.logged("outside its owns") and site.daemon.verify().returncode == 0
    site.daemon.restart(rules=[set_rule("t", "other:{id}")])
    site.expect_settled({"t:1": "x", "t:3": "x"})


@on_mariadb
def test_shard_deletes_the_keys_that_it_gives_up(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    rule = set_rule("t", value="x", prefill=True)
    site.start(rule | {"owns": "id < 10"})
    site.cache.set("t:10", "another shard's")
    site.daemon.restart(rules=[rule | {"owns": "id < 2"}])
    site.expect_settled({"t:1": "x", "t:2": None, "t:10": "another shard's"})


@on_mariadb
def test_server_that_stores_names_in_lower_case(site):
    site.use_own_database("--lower-case-table-names=1")
    add_tenant(site, "A", "Orders")
    site.expect_refusal(2, "write the pattern in lower case", ORDERS | {"table": "shop_{tenant}.Orders"})
    site.start(ORDERS, COUNTS | {"query": "SELECT COUNT(*) FROM `Shop_{tenant}`.ORDERS"})
    add_tenant(site, "B", "Orders")
    site.sql("INSERT INTO SHOP_A.ORDERS VALUES (2, 'jam')")
    site.expect_settled({"order:a:2": "a/jam", "order:b:1": "b/tea", "count:a": "2", "count:b": "1"})


@on_mariadb
@pytest.mark.parametrize("rule, message", [
    (ORDERS | {"key": "order:{id}"}, "would share keys: put {tenant} in the key"),
    (ORDERS | {"key": "order:{tenant}{id}"}, "nothing marks where {tenant} ends"),
    (ORDERS | {"key": "order:{id}{tenant}"}, "nothing marks where {tenant} starts"),
    (ORDERS | {"key": "order:{id}", "owns": "id > 0 -- tenant"}, "would share keys"),
    (ORDERS | {"owns": "id > 0 OR id = 'a'"}, "owns: it mixes types"),
    (ORDERS | {"value": "{itme}"}, "did you mean item"),
    (ORDERS | {"owns": "item = 1"}, "owns: the key has no column item"),
    (COUNTS | {"query": "SELECT 1 FROM shop_{tenant}.orders"}, "only inside backticks"),
    (COUNTS | {"query": "SELECT '{tenant}'"}, "only inside backticks"),
])
def test_mistake_is_named(site, rule, message):
    add_tenant(site, "a")
    site.expect_refusal(2, message, rule)
