"""stoker.cache_set and stoker.cache_delete, which act only if the transaction commits."""
import pymysql
import pytest

from harness.cache_client import CacheClient
from harness.config import memcached_cache, reader, set_rule, source
from harness.waiting import holds_for
from marks import on_all_servers, on_mariadb, on_mysql, with_both_caches, with_every_cache, with_memcached

OUTBOX = {"table": "stoker.outbox"}
ENGINES = ["BLACKHOLE", "InnoDB"]


def install(site, engine=None):
    site.db.run_script("outbox.sql")
    if engine == "BLACKHOLE" and site.flavor.is_mariadb:
        pytest.skip("MariaDB's BLACKHOLE is a plugin, which its core package lacks")
    if engine:
        site.sql(f"ALTER TABLE stoker.outbox ENGINE = {engine}")


def start(site, *rules, engine=None, **settings):
    install(site, engine)
    site.start(*rules, **{"outbox": OUTBOX, **settings})


def put(site, key, value, ttl=0):
    site.sql("CALL stoker.cache_set(%s, %s, %s)", [key, value, ttl])


def put_many(site, count, size):
    site.sql("CREATE TABLE many (id INT PRIMARY KEY); CREATE TRIGGER put AFTER INSERT ON many FOR EACH ROW "
             f"CALL stoker.cache_set(CONCAT('k', NEW.id), REPEAT('x', {size}), 0)")
    for first in range(0, count, 100):
        site.insert("many", ([number] for number in range(first, first + 100)))
    return {f"k{number}": "x" * size for number in range(count)}


@on_all_servers
@pytest.mark.parametrize("engine", ENGINES)
def test_commit_sends_and_rollback_does_not(site, engine):
    start(site, engine=engine)
    site.cache.set_many({"deleted": "x", "kept": "x"})
    site.sql("""CREATE TABLE t (id INT PRIMARY KEY);
        CREATE TRIGGER put BEFORE INSERT ON t FOR EACH ROW CALL stoker.cache_set(CONCAT('t:', NEW.id), NEW.id, 0);
        BEGIN; CALL stoker.cache_set('undone', 'x', 0); CALL stoker.cache_delete('kept');
        INSERT INTO t VALUES (9); ROLLBACK;
        BEGIN; CALL stoker.cache_set('k', 'first', 0); INSERT INTO t VALUES (1);
        SAVEPOINT s; CALL stoker.cache_set('partly', 'x', 0); ROLLBACK TO s""")
    with pytest.raises(pymysql.IntegrityError):
        site.sql("INSERT INTO t VALUES (2), (1)")
    site.sql("CALL stoker.cache_set('k', 'last', 0); CALL stoker.cache_delete('deleted')")
    site.expect({"k": None, "deleted": "x"})
    site.sql("COMMIT")
    site.expect_settled({"k": "last", "t:1": "1", "deleted": None, "kept": "x"} |
                        dict.fromkeys(["undone", "partly", "t:2", "t:9"]))
    assert site.sql("SELECT * FROM stoker.outbox") == []
    assert not site.daemon.logged("lost")


@on_all_servers
def test_scripts_run_twice_and_the_example_works(site):
    for script in 2 * ["grants.sql", "outbox_uninstall.sql"] + 2 * ["outbox.sql", "example_outbox_triggers.sql"]:
        site.db.run_script(script)
    engine = site.connection.value("SELECT engine FROM information_schema.tables WHERE table_name = 'outbox'")
    assert engine == ("InnoDB" if site.flavor.is_mariadb else "BLACKHOLE")
    site.start(outbox=OUTBOX)
    site.db.run_script("outbox.sql")
    site.sql("USE stoker_example; INSERT INTO stock VALUES (1, 5, 1), (2, 5, 2), (3, 5, 3);"
             "UPDATE stock SET id = 4 WHERE id = 1; DELETE FROM stock WHERE id = 2")
    site.expect({"stock:1": None, "stock:2": None, "stock:3": "2", "stock:4": "4"})


@with_both_caches
def test_no_argument_fails_the_write_or_becomes_a_command(site):
    start(site)
    site.cache.set_many(dict.fromkeys(["null", "negative", "large", "bystander"], "old"))
    site.sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES (NULL)")
    for arguments in [(None, "v", 0), ("", "v", 0), ("k" * 300, "flush_all", 0), ("k\r\nflush_all", "v", 0),
                      ("null", None, 0), ("negative", "v", -1), ("large", "x" * 2000000, 0), ("é", b"\0\xff\r\n", None),
                      ("empty", "", 1e30), (7, 1.5, 90 * 86400)]:
        put(site, *arguments)
    assert site.sql("SHOW WARNINGS") == []
    assert site.connection.value("SELECT LAST_INSERT_ID()") == 1
    site.expect({"null": None, "negative": None, "large": None, "é": b"\0\xff\r\n", "empty": "", "7": "1.5",
                 "bystander": "old"})
    assert site.daemon.status()["rules"][0]["skipped_keys"] == 3


def test_ttl(site):
    start(site)
    put(site, "brief", "v", 5)
    site.expect({"brief": "v"})
    site.expect_eventually({"brief": None})


def test_caller_needs_only_execute(site):
    start(site)
    site.db.unlogged("CREATE USER IF NOT EXISTS app; GRANT EXECUTE ON stoker.* TO app")
    with pymysql.connect(host=site.connection.host, port=site.db.port, user="app", autocommit=True) as app:
        app.query("CALL stoker.cache_set('k', 'v', 0)")
    site.expect({"k": "v"})


def test_applies_in_commit_order_with_rules(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    start(site, set_rule("t", value="{v}"))
    slow = site.db.connect()
    slow.sql("BEGIN; CALL stoker.cache_set('k', 'began first', 0)")
    site.sql("CALL stoker.cache_set('k', 'began second', 0);"
             "BEGIN; INSERT INTO t VALUES (1, 1); CALL stoker.cache_delete('t:1'); COMMIT")
    slow.sql("COMMIT")
    site.expect_settled({"k": "began first", "t:1": None})


@with_every_cache
def test_second_pass_only_replaces_or_deletes(site):
    start(site, fill_window="2s")
    site.sql("CALL stoker.cache_set('filled', 'new', 0); CALL stoker.cache_set('taken', 'v', 0);"
             "CALL stoker.cache_delete('gone')")
    site.wait_applied()
    site.cache.set_many({"filled": "late", "gone": "late"})
    site.cache.delete("taken")
    site.expect_settled({"filled": "new", "taken": None, "gone": None})


@with_memcached
def test_entries_survive_a_crash(site):
    start(site)
    site.daemon.kill()
    put(site, "k", "v")
    site.daemon.start()
    site.expect({"k": "v"})


@on_mysql
@pytest.mark.parametrize("engine", ENGINES)
def test_stoker_on_a_replica_applies_them_there(site, engine):
    site.use_own_database()
    replication = site.new_replica()
    install(site, engine)
    replication.catch_up()
    site.start(outbox=OUTBOX, source=source(replication.replica.port))
    site.sql("BEGIN; CALL stoker.cache_set('undone', 'v', 0); ROLLBACK; CALL stoker.cache_set('k', 'v', 0)")
    site.expect_eventually({"k": "v", "undone": None})
    replication.catch_up()  # outside a transaction, the row's removal is a commit of its own
    assert replication.replica.admin.sql("SELECT * FROM stoker.outbox") == []


@with_memcached
def test_server_that_was_down_for_long_gets_a_replay(site):
    other = site.new_memcached()
    proxy = site.proxy_to(other)
    start(site, caches=[memcached_cache(site.cache.port), memcached_cache(proxy.port, name="far")],
          outbox=OUTBOX | {"caches": ["pool", "far"]})
    proxy.close()
    site.daemon.wait_http("/healthz", 503)
    expected = put_many(site, 3600, 10000)
    site.expect_eventually(expected)
    assert "replayed" in site.daemon.get("/healthz")[1]
    proxy.open()
    site.wait_settled()
    site.expect_now(expected, CacheClient(other.port))


@on_mariadb
def test_entries_spilled_from_a_full_ledger_get_their_second_pass(site):
    site.use_own_database()
    replication = site.new_replica()
    start(site, readers=[reader(replication.replica.port)], ledger_memory="1MB")
    replication.pause()
    expected = put_many(site, 300, 10000)
    site.expect(expected)
    site.cache.set("k0", "from the stuck replica")
    replication.resume()
    site.expect_settled(expected | {"k0": None})  # only a digest of the value was kept


@with_memcached
def test_purge_is_reported_until_the_cache_is_flushed(site):
    site.use_own_database()
    start(site)
    site.daemon.stop()
    put(site, "k", "v")
    site.db.purge_binlogs()
    for _ in range(2):
        site.daemon.launch()
        site.daemon.wait_status(lambda status: status["source"]["streaming"] and status["problems"], "the gap to show")
        holds_for(0.5, lambda: "outbox" in site.daemon.get("/healthz")[1], "the gap is reported")
        site.daemon.stop()
    assert site.daemon.logged("error", "outbox", "lost", "purged")
    site.cache.command("flush_all")
    site.daemon.start()


def test_call_in_mixed_format_arrives_and_one_logged_as_a_statement_is_reported(site):
    start(site)
    site.sql("SET binlog_format = MIXED; CALL stoker.cache_set('k', 'v', 0)")
    site.expect({"k": "v"})
    site.sql("SET binlog_format = STATEMENT; CALL stoker.cache_set('k', 'lost', 0)")
    site.daemon.wait_http("/healthz", 503)
    assert site.daemon.logged("error", "outbox", "lost", "statement")


@with_memcached
def test_prepared_entries_survive_a_restart_and_a_change_of_another_table(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    start(site, set_rule("t"))
    site.sql("XA START 'a'; CALL stoker.cache_set('k', 'v', 0); XA END 'a'; XA PREPARE 'a'")
    site.wait_applied()
    site.db.admin.sql("DO SLEEP(1)")  # time to settle, and for a checkpoint
    site.daemon.kill()
    site.daemon.start()
    site.db.admin.sql("TRUNCATE shop.t")
    site.sql("XA COMMIT 'a'")
    site.expect_settled({"k": "v"})


@on_mariadb
@with_memcached
def test_entries_written_before_the_table_was_altered_are_reported(site):
    start(site)
    site.daemon.stop()
    site.sql("CALL stoker.cache_set('k', 'v', 0); ALTER TABLE stoker.outbox ADD note INT")
    site.daemon.launch()
    site.daemon.wait_status(lambda status: "outbox" in str(status["problems"]), "the loss to be reported")


@on_mysql
def test_script_falls_back_where_blackhole_is_disabled(site):
    site.use_own_database("--disabled-storage-engines=MyISAM,blackhole")
    start(site)
    put(site, "k", "v")
    site.expect({"k": "v"})


@on_mariadb
def test_missing_or_wrong_table_is_refused(site):
    site.expect_refusal(2, "create it with outbox.sql", outbox=OUTBOX)
    site.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    site.expect_refusal(2, "is no outbox", outbox={"table": "shop.t"})


@on_mariadb
@pytest.mark.parametrize("cache_kind", ["redis"])
def test_redis_that_comes_back_with_older_values_is_reported(site):
    start(site)
    put(site, "k", "old")
    site.wait_settled()
    site.redis.ask("SAVE")
    put(site, "k", "new")
    site.wait_settled()
    site.redis.restart()
    site.daemon.wait_status(lambda status: "flush that cache" in str(status["problems"]), "the report")
