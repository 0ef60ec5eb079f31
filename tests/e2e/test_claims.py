"""A new rule does not take over keys of a type or an encoding that it would not write."""
import fractions
import pickle

import pytest

from harness.config import delete_rule, rule, set_rule
from harness.waiting import wait_until
from marks import on_mariadb, with_both_caches, with_every_cache, with_memcached, with_redis

pytestmark = on_mariadb

CARTS = "CREATE TABLE carts (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO carts VALUES (7, 'mail')"
DELETES = [delete_rule("carts"), delete_rule("carts", "queues:{name}", name="queues")]
MARSHAL = b'\x04\bI"\x08ada\x06:\x06ET'
PHP_OBJECT = b'O:4:"Cart":1:{s:2:"id";i:7;}'
PHP_ARRAY = b'a:1:{s:2:"id";i:7;}'


def claiming(*rules):
    return [each | {"claim_keys": True} for each in rules]


def refused_rules(site, rules):
    """Maps the name of each rule that `stoker check` refuses to its message."""
    lines = site.configure(*rules).command("check").stdout.splitlines()
    return {line.split('"')[1]: line for line in lines if "error:" in line}


def store(site, key, value, flags):
    assert site.cache.command(f"set {key} {flags} 0 {len(value)}", value) == b"STORED"


@with_redis
def test_keys_of_another_type_stop_the_first_start_unless_claimed(site):
    site.sql(CARTS)
    redis = site.cache.redis
    redis.rpush("queues:mail", "job")
    redis.hset("carts:7", "item", 1)
    redis.set("carts:8", MARSHAL)
    site.expect_refusal(2, "not strings, such as carts:7, .*claim_keys = true", *DELETES)
    assert "such as queues:mail" in site.daemon.log
    assert set(refused_rules(site, DELETES)) == {"carts_rule", "queues"}
    assert redis.dbsize() == 3

    daemon = site.start(*claiming(*DELETES))
    assert redis.dbsize() == 0
    redis.hset("carts:7", "item", 1)
    daemon.restart(rules=DELETES)
    assert daemon.resyncs() == {"carts_rule": 0, "queues": 0}
    assert daemon.command("check").returncode == 0


@with_redis
def test_each_rule_expects_the_type_that_it_writes(site):
    site.sql(CARTS)
    forms = {"hash": {"columns": "*", "as": "hash"}, "field": {"field": "{id}", "value": "x"},
             "set": {"member": "{id}"}, "sorted": {"member": "{id}", "score": "{id}"}, "string": {"value": "x"}}
    rules = [rule("carts", name + ":{id}", name=name, action="set", prefill=True, **form)
             for name, form in forms.items()]
    site.start(*rules, delete_rule("carts", "set:{id}")).stop()
    assert refused_rules(site, [*rules, delete_rule("carts", "set:{id}")]) == {}
    for name in forms:
        site.cache.redis.rpush(f"{name}:8", "x")
    assert set(refused_rules(site, rules)) == set(forms)


@with_redis
def test_values_of_another_encoding_refuse_a_rule_that_stores(site):
    site.sql(CARTS)
    foreign = [("json", MARSHAL), ("json", b"\x00\x11\x01rails"), ("json", PHP_ARRAY), ("json", pickle.dumps({})),
               ("json", b"\x00\x00\x00\x02\x14\x00"), ("json", b"\x1f\x8b\x08"), ("php", PHP_OBJECT), ("php", b"{}"),
               *(("pickle", pickle.dumps(fractions.Fraction(1, 2), protocol)) for protocol in (2, 5))]
    own = [("json", b'{"id":1}'), ("json", b"a:b;"), ("php", PHP_ARRAY), ("php", b"12"),
           ("pickle", pickle.dumps({"id": 1}, 5)), ("pickle", pickle.dumps("text", 5))]
    cases = dict(enumerate(foreign + own))
    site.cache.set_many({f"k{i}:7": value for i, (_, value) in cases.items()})
    refused = refused_rules(site, [set_rule("carts", f"k{i}:{{id}}", name=str(i), format=form)
                                   for i, (form, _) in cases.items()])
    assert sorted(map(int, refused)) == list(range(len(foreign)))
    assert "Marshal data, such as k0:7" in refused["0"] and "use a delete rule" in refused["0"]


@with_memcached
def test_item_flags_tell_the_encoding(site):
    site.sql(CARTS)
    store(site, "carts:7", b"{}", 6)
    site.expect_refusal(2, "other item flags, such as carts:7, .*use a delete rule", set_rule("carts"))
    store(site, "version:7", b"1700000000", 1)
    site.start(delete_rule("carts"), rule("carts", "version:{id}", name="version", action="bump"))
    assert site.cache.get("carts:7") is None


@with_both_caches
def test_reload_refuses_to_store_where_a_delete_rule_let_the_application_fill(site):
    site.sql(CARTS)
    daemon = site.start(delete_rule("carts"))
    store(site, "carts:7", MARSHAL, 1)
    stores = set_rule("carts", value="{name}")
    assert "Marshal" in daemon.reload(rules=[stores])
    assert daemon.command("check").returncode == 2
    assert site.cache.get("carts:7") == MARSHAL
    assert "reloaded" in daemon.reload(rules=claiming(stores))
    site.expect_settled({"carts:7": "mail"})


@with_redis
def test_changed_rule_may_replace_what_it_stored(site):
    site.sql(CARTS)
    daemon = site.start(set_rule("carts", format="php", prefill=True))
    daemon.restart(rules=[set_rule("carts", prefill=True, **{"as": "hash"})])
    assert "reloaded" in daemon.reload(rules=[set_rule("carts", value="{name}", prefill=True)])
    site.expect_settled({"carts:7": "mail"})


@with_redis
@pytest.mark.parametrize("arrival", ["start", "reload"])
def test_rule_that_arrives_while_its_cache_is_down_touches_nothing_until_it_is_checked(site, arrival):
    site.sql(CARTS)
    site.cache.redis.hset("carts:7", "item", 1)
    site.cache.set("queues:mail", "stale")
    proxy = site.proxy_to(site.redis)
    daemon = site.configure(DELETES[1], caches=[{"type": "redis", "servers": [f"127.0.0.1:{proxy.port}"]}])
    if arrival == "reload":
        daemon.start()
        proxy.close()
        assert "reloaded" in daemon.reload(rules=DELETES)
    else:
        proxy.close()
        daemon.configure(rules=DELETES)
        daemon.launch()
    daemon.wait_status(lambda status: "changes no key" in str(status["problems"]), "the rule to be held")
    daemon.wait_status(lambda status: "not streaming" not in str(status["problems"]), "the stream")
    site.sql("UPDATE carts SET name = 'post'")
    proxy.open()
    daemon.wait_status(lambda status: "such as carts:7" in str(status["problems"]), "the key to be reported")
    site.expect_eventually({"queues:mail": None})
    site.wait_applied()
    assert site.cache.redis.exists("carts:7")
    if arrival == "start":
        daemon.stop()
        daemon.launch()
        assert daemon.wait_exit() == 2
    else:
        daemon.reload(rules=claiming(*DELETES))
        site.wait_settled()
        assert not site.cache.redis.exists("carts:7")


@with_every_cache
def test_resync_logs_how_many_keys_it_deleted_and_rewrote(site):
    site.sql(CARTS)
    daemon = site.start(set_rule("carts"))
    site.cache.set_many(dict.fromkeys(["carts:7", "carts:8", "carts:9", "other"], "stale"))
    with site.resync("carts_rule", "operator"):
        daemon.command("resync")
    assert daemon.logged("swept", "deleted 2 keys and rewrote 1$")


@with_redis
def test_encoding_that_the_rows_give_is_not_foreign(site):
    site.sql("CREATE TABLE options (id INT PRIMARY KEY, v TEXT)")
    site.insert("options", [(1, PHP_ARRAY.decode()), (2, "plain")])
    stores = set_rule("options", value="{v}", prefill=True)
    site.cache.set("options:2", PHP_ARRAY)
    assert "such as options:2" in refused_rules(site, [stores])["options_rule"]
    site.cache.set_many({"options:1": PHP_ARRAY, "options:3": PHP_ARRAY, "options:2": MARSHAL})
    assert "Marshal data, such as options:2," in refused_rules(site, [stores])["options_rule"]
    site.cache.set("options:2", "plain")
    site.start(stores)
    site.expect_settled({"options:1": PHP_ARRAY.decode(), "options:3": None})


def wait_refused(site, key):
    site.daemon.wait_status(lambda status: f"such as {key}," in str(status["problems"]), "the key to be reported")


@with_redis
@pytest.mark.parametrize("way_out", ["undo", "claim"])
def test_pattern_that_widens_is_checked_before_it_is_swept(site, way_out):
    site.sql(CARTS)
    redis = site.cache.redis
    redis.rpush("carts:abandoned", "job")
    daemon = site.start(DELETES[0])
    redis.hset("carts:8", "the rule's", 1)
    site.sql("ALTER TABLE carts MODIFY id VARCHAR(36)")
    wait_refused(site, "carts:abandoned")
    site.cache.set("carts:new", "absent")
    site.sql("INSERT INTO carts VALUES ('new', '')")
    site.expect_eventually({"carts:new": None})
    wait_until(lambda: not redis.exists("carts:8"), "the former keys to be swept")
    daemon.stop()
    daemon.launch()
    wait_refused(site, "carts:abandoned")
    if way_out == "undo":
        site.sql("DELETE FROM carts; ALTER TABLE carts MODIFY id INT")
    else:
        assert "reloaded" in daemon.reload(rules=claiming(DELETES[0]))
    site.wait_settled()
    assert redis.exists("carts:abandoned") == (way_out == "undo")


@with_redis
@pytest.mark.parametrize("is_stopped", [False, True])
def test_new_table_of_a_pattern_is_checked_before_it_is_swept(site, is_stopped):
    site.sql("CREATE TABLE orders_first (id INT PRIMARY KEY)" if is_stopped else "DO 0")
    site.cache.redis.hset("order:a:7", "item", 1)
    site.cache.set("order:b:7", "stale")
    daemon = site.start(set_rule("orders_{t}", "order:{t}:{id}", prefill=True))
    if is_stopped:
        daemon.stop()
    site.sql("CREATE TABLE orders_a (id INT PRIMARY KEY); CREATE TABLE orders_b LIKE orders_a")
    if is_stopped:
        daemon.launch()
    wait_refused(site, "order:a:7")
    site.sql("INSERT INTO orders_a VALUES (1)")
    site.expect_eventually({"order:b:7": None, "order:a:1": '{"id":1}'})
    assert site.cache.redis.exists("order:a:7")


@with_redis
def test_new_tables_share_listings(site):
    """A server this small is listed with one SCAN, and a probe asks for 24 keys."""
    site.start(delete_rule("orders_{t}", "order:{t}:{id}"))
    site.cache.set("order:199:7", "stale")
    with site.redis.connect().monitor() as monitor:
        site.sql(";".join(f"CREATE TABLE orders_{n} (id INT PRIMARY KEY)" for n in range(200)))
        site.expect_settled({"order:199:7": None})
        site.redis.ask("ECHO", "end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO end"))
    assert 0 < sum(each.startswith("SCAN") and not each.endswith("COUNT 24") for each in commands) < 50
