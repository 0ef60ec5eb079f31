"""Redis under Sentinel, and as a cluster."""
import concurrent.futures
import random
import threading

import pytest

from harness.authority import make_certificate
from harness.config import delete_rule, redis_cache, set_rule
from harness.ports import HOST, reserve_port
from harness.redis_servers import LOGIN, Cluster, Node, Redis, RedisClient, Sentinel
from harness.waiting import wait_until
from marks import on_mariadb

pytestmark = on_mariadb

ROWS = 400
RULE = set_rule("t", value="{v}", prefill=True)


def create_table(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    site.insert("t", ((row_id, 0) for row_id in range(ROWS)))


def test_sentinel_promotes_a_replica_that_missed_writes(site):
    create_table(site)
    master = site.new_server(Redis())
    replica = site.new_server(Redis("--replicaof", HOST, master.port))
    replica.wait_in_sync()
    sentinel = site.new_server(Sentinel(master))
    master.add_user()
    replica.add_user()
    sentinel.add_user(commands=["+sentinel|get-master-addr-by-name"])
    logins = LOGIN | {f"sentinel_{name}": text for name, text in LOGIN.items()}
    site.start(RULE, caches=[redis_cache(reserve_port(), sentinel.port, sentinel="shop", **logins)])
    wait_until(lambda: b"ok" in sum(sentinel.ask("SENTINEL", "REPLICAS", "shop"), []),
               "the sentinel to know the replica")
    site.sql("UPDATE t SET v = 1")
    site.wait_settled()
    replica.ask("CONFIG", "SET", "replica-read-only", "no")
    RedisClient(replica).set_many({"t:1": "0", "t:999": "0"})  # as if it had lagged
    with site.resync("t_rule", "cache"):
        master.kill()
        site.sql("UPDATE t SET v = 2 WHERE id = 2")
    site.expect_now(site.selected() | {"t:999": None}, RedisClient(replica))
    assert site.daemon.verify().returncode == 0


def start_cluster(site, *rules, **settings):
    create_table(site)
    site.cache = Cluster([site.new_server(Node()) for _ in range(3)])
    site.start(*rules, caches=[redis_cache(site.cache.nodes[0].port, cluster=True, **LOGIN)], **settings)
    return site.cache


def test_cluster_follows_writes_and_is_swept_and_verified(site):
    cluster = start_cluster(site, RULE, set_rule("t", "h:{id}", name="hash", prefill=True, **{"as": "hash"}))
    assert all(node.connect().dbsize() > ROWS / 3 for node in cluster.nodes)
    site.sql("UPDATE t SET v = id; SET binlog_format = STATEMENT; DELETE FROM t WHERE id >= 100")
    site.expect_settled({f"t:{row_id}": str(row_id) if row_id < 100 else None for row_id in range(ROWS)})
    assert sum(node.connect().dbsize() for node in cluster.nodes) == 200
    assert site.daemon.verify().returncode == 0
    site.db.unlogged("UPDATE shop.t SET v = -1")
    assert site.daemon.verify("--repair").returncode == 0
    site.expect_eventually({f"t:{row_id}": "-1" for row_id in range(100)})


def keep_writing(connection, stop):
    rng = random.Random(1)
    while not stop.is_set():
        row_id = rng.randrange(ROWS)
        connection.sql(f"BEGIN; UPDATE t SET v = v + 1 WHERE id % 8 = {row_id % 8}; DELETE FROM t WHERE id = {row_id};"
                       f"UPDATE t SET v = v + 1 WHERE id % 8 = {row_id % 8};"
                       f"INSERT IGNORE INTO t VALUES ({rng.randrange(ROWS)}, 0); COMMIT")


@pytest.mark.parametrize("form", [{}, {"as": "hash", "value": None, "columns": "*"}], ids=["strings", "hashes"])
def test_resharding_under_load_keeps_each_keys_order(site, form):
    """Without a second pass or a resync, nothing would undo a write that landed out of order."""
    cluster = start_cluster(site, RULE | {"key": "{{tag}}:{id}"} | form, fill_window="0s")
    cluster.add(site.new_server(Node()))
    slot, stop = cluster.nodes[0].ask("CLUSTER", "KEYSLOT", "tag"), threading.Event()
    owner = next(node for node in cluster.nodes if node.connect().dbsize())
    with site.no_resync(), concurrent.futures.ThreadPoolExecutor() as background:
        writer = background.submit(keep_writing, site.db.connect(), stop)
        try:
            for target in [node for node in cluster.nodes[:3] if node is not owner] + [owner, cluster.nodes[3]]:
                cluster.move_slot(slot, owner, target, between_keys=lambda: site.sql("DO SLEEP(0.005)"))
                owner = target
        finally:
            stop.set()
            writer.result()
    redis = owner.connect()
    read = (lambda key: redis.hget(key, "v")) if form else redis.get
    assert {key: int(read(key))
            for key in redis.keys()} == {b"{tag}:%d" % row_id: v
                                         for row_id, v in site.sql("SELECT * FROM t")}
    errors = "".join(node.ask("INFO", "errorstats").decode() for node in cluster.nodes)
    assert "errorstat_ASK" in errors and "errorstat_MOVED" in errors


def test_dead_master_holds_up_no_other_and_its_replica_takes_over(site):
    cluster = start_cluster(site, RULE)
    dead, replica = cluster.nodes[0], site.new_server(Node())
    cluster.add(replica)
    replica.ask("CLUSTER", "REPLICATE", dead.id)
    replica.wait_in_sync()
    wait_until(lambda: all(b"slave" in node.ask("CLUSTER", "NODES") for node in cluster.nodes),
               "all to know the replica")
    replica.ask("CONFIG", "SET", "cluster-replica-no-failover", "yes")
    theirs = [key.decode() for node in cluster.nodes[1:3] for key in node.connect().keys()]
    with site.resync("t_rule", "cache"):
        dead.kill()
        cluster.nodes.remove(dead)
        site.sql("UPDATE t SET v = 1")
        site.expect_eventually(dict.fromkeys(theirs, "1"))
        site.daemon.wait_http("/healthz", 503)
        replica.ask("CLUSTER", "FAILOVER", "TAKEOVER")
    site.expect_now(site.selected())


def test_cluster_node_without_the_setting_is_named(site):
    create_table(site)
    site.configure(delete_rule("t"), caches=[redis_cache(site.new_server(Node()).port)]).launch()
    site.daemon.wait_status(lambda status: "set cluster = true" in str(status["problems"]), "the advice")


def start_named_cluster(site, name, endpoint_type, tls=None):
    options = "--cluster-announce-hostname", name, "--cluster-preferred-endpoint-type", endpoint_type
    site.cache = Cluster([site.new_server(Node(*options, tls=tls)) for _ in range(2)])
    wait_until(lambda: all(node.ask("CLUSTER", "NODES").count(name.encode()) == 2 for node in site.cache.nodes),
               "the nodes to know each other's names")
    return site.cache.nodes


def expect_to_work_by_name(site, server, tls, **settings):
    create_table(site)
    cache = redis_cache(tls=True, tls_ca=tls[0], **settings) | {"servers": [f"localhost:{server.port}"]}
    site.start(RULE, caches=[cache])
    site.sql("UPDATE t SET v = 1")
    site.expect(site.selected())
    assert site.daemon.verify().returncode == 0


@pytest.mark.parametrize("login", [{}, LOGIN], ids=["any command", "no CLUSTER SLOTS"])
def test_cluster_with_certificates_for_names(site, tmp_path, login):
    tls = make_certificate(tmp_path, subject="DNS:localhost")
    nodes = start_named_cluster(site, "localhost", "hostname", tls)
    expect_to_work_by_name(site, nodes[0], tls, cluster=True, **login)


def test_cluster_is_reached_by_name_only_once_it_prefers_names(site):
    nodes = start_named_cluster(site, "localhost", "ip")
    create_table(site)
    site.start(RULE, caches=[redis_cache(nodes[0].port, cluster=True)])

    def is_reached_at(host):
        return f"{host}:" in site.daemon.command("explain", "t_rule", "1", "--json").stdout

    assert is_reached_at(HOST) and not is_reached_at("localhost")
    with site.no_resync():
        for node in nodes:
            node.ask("CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname")
            node.ask("CONFIG", "RESETSTAT")
        wait_until(lambda: all(b"cluster|slots" in node.ask("INFO", "commandstats") for node in nodes), "a survey")
        site.sql("UPDATE t SET v = 1")
    site.expect_now(site.selected())
    assert is_reached_at("localhost")


def test_sentinel_that_announces_names(site, tmp_path):
    tls = make_certificate(tmp_path, subject="DNS:localhost")
    master = site.new_server(Redis(tls=tls))
    site.cache = RedisClient(master)
    expect_to_work_by_name(site, site.new_server(Sentinel(master, "localhost")), tls, sentinel="shop")
