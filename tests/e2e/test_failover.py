"""A replica takes over from the source."""
from harness.config import set_rule, source, source_among
from harness.ports import address
from marks import on, on_all_servers, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)"
RULE = set_rule("t", value="{v}", prefill=True)


def primary_with_replica(site):
    site.use_own_database()
    replication = site.new_replica()
    site.sql(TABLE)
    replication.catch_up()
    return replication


def lose_an_update(site, replication):
    """The daemon sees a commit that the promoted replica never does."""
    replication.pause()
    site.sql("UPDATE t SET v = 2")
    site.expect_settled({"t:1": "2"})
    site.db.kill()
    replication.promote()
    site.use(replication.replica)


@on_all_servers
def test_address_moves_to_a_replica_that_lost_a_commit(site):
    replication = primary_with_replica(site)
    proxy = site.proxy_to(site.db)
    site.start(RULE, source=source(proxy.port))
    with site.resync("t_rule", "server|failover"):
        lose_an_update(site, replication)
        site.sql("INSERT INTO t VALUES (2, 1); INSERT INTO t VALUES (3, 1)")  # the old offset exists here too
        proxy.redirect(site.db.port)
    site.expect({"t:1": "1", "t:2": "1", "t:3": "1"})
    site.sql("UPDATE t SET v = 3")
    site.expect({"t:1": "3"})


@on("mariadb", "mysql-8.0", "mysql-8.4")
def test_next_host_is_followed_once_promoted(site):
    replication = primary_with_replica(site)
    site.start(RULE, source=source_among(replication.replica.port, site.db.port))
    assert site.daemon.status()["source"]["address"] == address(site.db.port)
    lose_an_update(site, replication)
    site.sql("INSERT INTO t VALUES (2, 1)")
    site.expect_eventually({"t:1": "1", "t:2": "1"})
    assert site.wait_settled()["source"]["address"] == address(site.db.port)


@with_memcached
def test_failover_while_the_daemon_is_stopped(site):
    replication = primary_with_replica(site)
    site.start(set_rule("t", value="{v}"), source=source_among(site.db.port, replication.replica.port)).stop()
    site.sql("INSERT INTO t VALUES (2, 1)")
    replication.catch_up()
    site.db.kill()
    replication.promote()
    site.use(replication.replica)
    site.sql("INSERT INTO t VALUES (3, 1)")
    site.daemon.start()
    site.expect_settled({"t:2": "1", "t:3": "1"})  # with no prefill, only following by GTID can set these


def test_switchover_from_a_source_that_stays_up(site):
    replication = primary_with_replica(site)
    site.start(RULE, source=source_among(site.db.port, replication.replica.port))
    site.sql("SET GLOBAL read_only = ON")
    replication.promote()
    site.use(replication.replica)
    site.sql("UPDATE t SET v = 2")
    site.expect_eventually({"t:1": "2"})


def test_address_moves_to_an_unrelated_server(site):
    site.sql(TABLE)
    proxy = site.proxy_to(site.db)
    site.start(RULE, source=source(proxy.port))
    site.use_own_database()
    site.sql("CREATE TABLE t (v INT, id INT PRIMARY KEY); INSERT INTO t VALUES (7, 2)")
    with site.resync("t_rule", "server|failover"):
        proxy.redirect(site.db.port)
    site.sql("INSERT INTO t VALUES (8, 3)")
    site.expect({"t:1": None, "t:2": "7", "t:3": "8"})


def test_source_named_by_host_name(site):
    site.sql(TABLE)
    site.start(RULE, source=source(site.db.port, host="localhost"))
    site.sql("UPDATE t SET v = 2")
    site.expect({"t:1": "2"})
