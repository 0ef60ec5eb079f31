"""The memc_* functions, in real servers."""
import concurrent.futures
import contextlib
import random
import signal
import threading
import time

import pymysql
import pytest

from harness import udf
from harness.cache_client import CacheClient
from harness.ports import address, reserve_port
from harness.process import run, suspend
from harness.waiting import wait_until
from marks import on_all_servers, on_mariadb, with_both_caches, with_memcached

DAY = 86400


def start(site, *ports, **environment):
    """By default the pool is the site's cache."""
    if not ports and site.cache_kind == "embedded":
        site.start(source=None)
    udf.use_database(site, ports or [site.cache.port], **environment)


def call(site, expression, *arguments):
    return site.connection.value(f"SELECT {expression}", arguments or None)


def expect_calls(site, calls):
    assert [(expression, call(site, expression)) for expression, _ in calls] == calls


def seconds_to_live(cache, key):
    (line,) = (line for line in cache.lines("lru_crawler metadump hash") if line.startswith(b"key=%s " % key))
    return int(line.split()[1][len("exp="):]) - time.time()


def test_plugin_exports_only_its_functions():
    names = {line.split()[-1] for line in run(["nm", "-D", "--defined-only", udf.plugin()]).splitlines()}
    assert len(udf.FUNCTIONS) == 36
    assert names == {name + suffix for name in udf.FUNCTIONS for suffix in ("", "_init", "_deinit")}


@on_all_servers
@with_both_caches
def test_item_functions(site):
    start(site)
    for suffix, master in ("", ""), ("_by_key", "'m', "):
        expect_calls(site, [(expression.replace("(", f"{suffix}({master}", 1), result) for expression, result in [
            ("memc_get('k')", None), ("memc_get_cas('k')", 0), ("memc_replace('k', 'r')", 0),
            ("memc_append('k', 'a')", 0), ("memc_prepend('k', 'p')", 0), ("memc_cas('k', 'c', 1)", 0),
            ("memc_add('k', 'one', 60)", 1), ("memc_add('k', 'two')", 0), ("memc_replace('k', 'b', 60)", 1),
            ("memc_append('k', 'c')", 1), ("memc_prepend('k', 'a', 0)", 1), ("memc_get('k')", b"abc"),
            (f"memc_cas('k', 'x', memc_get_cas{suffix}({master}'k') + 1)", 0), ("memc_cas('k', 'x', 0)", 0),
            (f"memc_cas('k', 'y', memc_get_cas{suffix}({master}'k'), 60)", 1), ("memc_get('k')", b"y"),
            ("memc_set('k', '')", 1), ("memc_get('k')", b""), ("memc_set(7, 1.50, '60')", 1),
            ("memc_get('7')", b"1.50"),
            ("memc_set('é', X'000D0AFF')", 1), ("memc_get('é')", b"\0\r\n\xff"),
            ("memc_delete('k')", 1), ("memc_delete('k')", 0)]])
    expect_calls(site, [
        ("memc_increment('n')", None), ("memc_set('n', 10)", 1), ("memc_increment('n')", 11),
        ("memc_increment('n', 5000000000)", 5000000011), ("memc_decrement('n', '5000000000')", 11),
        ("memc_increment('n', -1)", 10), ("memc_decrement('n')", 9), ("memc_decrement('n', 99)", 0),
        ("memc_failures()", 0), ("memc_last_error()", None)])
    assert site.cache.get("7") == b"1.50"


@on_all_servers
@with_both_caches
def test_other_functions(site):
    start(site)
    server = address(site.cache.port)
    expect_calls(site, [
        (f"memc_servers_set('{server}')", 0), (f"memc_servers_set(' localhost:{site.cache.port}, ')", 0),
        ("memc_server_count()", 1), ("memc_set('k', 'v')", 1), (f"memc_stat_get_value('{server}', 'curr_items')", b"1"),
        (f"memc_stat_get_value('{server}', 'nonsense')", None), ("memc_udf_version()", b"0.1.0"),
        ("memc_behavior_get('MEMCACHED_BEHAVIOR_DISTRIBUTION')", b"MEMCACHED_DISTRIBUTION_MODULA"),
        ("memc_servers_behavior_set('MEMCACHED_BEHAVIOR_HASH', 'MEMCACHED_HASH_CRC')", 0),
        ("memc_servers_behavior_get('hash')", b"MEMCACHED_HASH_CRC"), ("memc_behavior_get('POLL_TIMEOUT')", b"250"),
        ("memc_behavior_set('MEMCACHED_BEHAVIOR_BUFFER_REQUESTS', 1)", 0),
        ("memc_behavior_get('BUFFER_REQUESTS')", b"1"),
        ("memc_add('k', 'still waits for the answer')", 0), ("memc_behavior_set('DISTRIBUTION', 'RANDOM')", 1),
        ("memc_behavior_set('POLL_TIMEOUT', -1)", 1), ("memc_behavior_set('NUMBER_OF_REPLICAS', 1)", 1),
        ("memc_behavior_set('nonsense', 1)", 1), ("memc_behavior_get('nonsense')", None)])
    for expression, part in [(f"memc_stats('{server}')", b"curr_items: 1\n"), ("memc_stat_get_keys()", b"curr_items\n"),
                             ("memc_list_behaviors()", b"MEMCACHED_BEHAVIOR_KETAMA\n"),
                             ("memc_libmemcached_version()", b"1."),
                             ("memc_list_hash_types()", b"MEMCACHED_HASH_MD5\n"),
                             ("memc_list_distribution_types()", b"MEMCACHED_DISTRIBUTION_CONSISTENT\n")]:
        assert part in call(site, expression)


def test_wrong_number_of_arguments_is_explained(site):
    start(site, reserve_port())
    with pytest.raises(pymysql.MySQLError, match=r"\(master_key, key, value\[, ttl\]\)"):
        call(site, "memc_set_by_key('k', 'v')")


@on_all_servers
@with_memcached
def test_example_triggers_and_a_rollback_that_undoes_nothing(site):
    start(site)
    for script in 2 * ["udf_uninstall.sql"] + 2 * ["udf_install.sql", "example_udf_triggers.sql"]:
        site.db.run_script(script)
    site.sql("USE stoker_example; INSERT INTO urls VALUES (1, 'a'), (2, 'b'), (3, 'c');"
             "UPDATE urls SET id = 4 WHERE id = 1; DELETE FROM urls WHERE id = 2;"
             "BEGIN; UPDATE urls SET url = 'rolled back' WHERE id = 3; ROLLBACK")
    site.expect_now({"url:1": None, "url:2": None, "url:3": "rolled back", "url:4": "a"})


@on_all_servers
@with_memcached
def test_ttl_from_a_column(site):
    start(site)
    ttls = {b"minute": 60, b"month": 30 * DAY, b"year": 365 * DAY, b"time": int(time.time()) + 1000}
    site.sql("CREATE TABLE t (k TEXT, ttl BIGINT);"
             "CREATE TRIGGER fill AFTER INSERT ON t FOR EACH ROW SET @done = memc_set(NEW.k, 'flush_all', NEW.ttl)")
    site.insert("t", [*ttls.items(), ("none", None), ("huge", 2 ** 62), ("negative", -5)])
    for key, ttl in (ttls | {b"time": 1000}).items():
        assert seconds_to_live(site.cache, key) == pytest.approx(ttl, abs=30)
    site.expect_now({"none": "flush_all", "huge": "flush_all", "negative": None})


@on_all_servers
@with_memcached
def test_no_argument_crashes_or_becomes_a_command(site):
    start(site)
    site.cache.set("bystander", "kept")
    server = f"'{address(site.cache.port)}'"
    arguments = ["NULL", "''", "0", "-1", "18446744073709551615", "1e300", "1.5", "'k'", "X'00'", "REPEAT('k', 251)",
                 "'k 0 0 1\\r\\nx\\r\\nflush_all\\r\\n'", "'flush_all'", "REPEAT('flush_all\\r\\n', 200000)",
                 "NOW()", server]
    rng, answered = random.Random(1), 0
    for name in 60 * udf.FUNCTIONS:
        with contextlib.suppress(pymysql.MySQLError):  # a wrong number of arguments, or a server that is not allowed
            call(site, f"{name}({', '.join(rng.choices(arguments, k=rng.randrange(6)))})")
            answered += 1
    assert answered > 300
    assert call(site, "memc_get('bystander')") == b"kept"
    assert site.cache.stat("cmd_flush") == 0


@with_both_caches
@pytest.mark.parametrize("write", ["memc_set('k', NULL)", "memc_replace('k', REPEAT('x', 2000000))",
                                   "memc_append('k', REPEAT('x', 2000000))"])
@on_mariadb
def test_value_that_cannot_be_stored_takes_the_old_one_away(site, write):
    start(site)
    expect_calls(site, [("memc_set('k', 'old')", 1), (write, 0), ("memc_get('k')", None)])


@with_memcached
def test_only_listed_servers_are_reached(site):
    other = site.new_memcached()
    start(site)
    site.sql("CREATE TABLE t (server TEXT); INSERT INTO t VALUES (%s), (%s)", 2 * [address(other.port)])
    connections = CacheClient(other.port).stat("total_connections")
    for function in "memc_servers_set(%s)", "memc_stats(%s)", "memc_stat_get_value(%s, 'pid')":
        with pytest.raises(pymysql.MySQLError, match="add it to STOKER_UDF_SERVERS in mysqld's environment"):
            call(site, function, f"{address(site.cache.port)},{address(other.port)}")
        assert site.connection.value(f"SELECT {function % 'server'} FROM t") == (1 if "set" in function else None)
        assert b"STOKER_UDF_SERVERS" in call(site, "memc_last_error()")
    assert call(site, "memc_set('k', 'v')") == 1
    assert CacheClient(other.port).stat("total_connections") == connections + 1  # this very question


@on_mariadb
def test_settings_file_gives_the_pool_after_a_restart(site, tmp_path):
    ports = [site.new_memcached().port for _ in range(2)]
    path = tmp_path / "udf.conf"
    path.write_bytes(f'\ufeff# ours\rSTOKER_UDF_SERVERS = "{", ".join(map(address, ports))}"\r\n'
                     "STOKER_UDF_BEHAVIORS=KETAMA=1, POLL_TIMEOUT=500 # ms".encode())
    start(site, *ports, STOKER_UDF_SERVERS=None, STOKER_UDF_CONFIG=str(path))
    expect_calls(site, [(f"memc_servers_set('{address(ports[0])}')", 0), ("memc_server_count()", 1)])
    udf.restart(site)
    expect_calls(site, [("memc_server_count()", 2), ("memc_behavior_get('KETAMA')", b"1"),
                        ("memc_behavior_get('POLL_TIMEOUT')", b"500")])
    path.write_text("\nSTOKER_UDF_SERVER=misspelt")
    udf.restart(site)
    expect_calls(site, [("memc_server_count()", 0), ("memc_set('k', 'v')", 0)])
    assert b"udf.conf:2" in call(site, "memc_last_error()")


@on_mariadb
@pytest.mark.parametrize("behaviors, pylibmc_behaviors", [
    ({}, {}), ({"HASH": "MEMCACHED_HASH_CRC"}, {"hash": "crc"}), ({"KETAMA": 1}, {"ketama": True}),
    ({"KETAMA_WEIGHTED": 1}, {"ketama_weighted": True})])
def test_pool_places_keys_as_libmemcached_clients_do(site, behaviors, pylibmc_behaviors):
    pylibmc = pytest.importorskip("pylibmc")
    ports = [site.new_memcached().port for _ in range(3)]
    start(site, *ports)
    servers = [f"{address(port)}:{weight}" for weight, port in enumerate(ports, 1)]
    for name, value in behaviors.items():
        assert call(site, "memc_behavior_set(%s, %s)", name, value) == 0
    assert call(site, "memc_servers_set(%s)", ",".join(servers)) == 0
    site.sql("SELECT memc_set(CONCAT('k', seq), seq) FROM seq_1_to_300")
    client = pylibmc.Client(servers, behaviors=pylibmc_behaviors)
    assert len(client.get_multi([f"k{number}" for number in range(1, 301)])) == 300
    assert all(CacheClient(port).stat("curr_items") > 10 for port in ports)
    site.sql("SELECT memc_set_by_key('family', CONCAT('f', seq), seq) FROM seq_1_to_20")
    family = [f"f{number}" for number in range(1, 21)]
    assert sorted(sum(map(bool, CacheClient(port).get_many(family).values())) for port in ports) == [0, 0, 20]


def create_trigger(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY);"
             "CREATE TRIGGER fill AFTER INSERT ON t FOR EACH ROW SET @done = memc_set(CONCAT('t:', NEW.id), 'v')")


@with_memcached
def test_connections_are_pooled_and_outlive_a_restart_of_the_cache(site):
    start(site)
    create_trigger(site)
    before = site.cache.stat("total_connections")
    for first in range(0, 300, 100):
        site.use(site.db)
        site.insert("t", ([row_id] for row_id in range(first, first + 100)))
    assert site.cache.stat("total_connections") == before + 2  # the plugin's, and this question's
    site.memcached.restart()
    expect_calls(site, [("memc_set('k', 'v')", 1), ("memc_failures()", 0)])


@with_memcached
def test_frozen_server_is_waited_for_once_and_holds_up_no_other(site):
    frozen = site.new_memcached()
    start(site, frozen.port, site.cache.port)
    create_trigger(site)
    site.insert("t", ([row_id] for row_id in range(-20, 0)))
    suspend(frozen.process)
    site.insert("t", ([row_id] for row_id in range(2000)))
    assert b"does not answer" in call(site, "memc_last_error()")
    arrived = sum(map(bool, site.cache.get_many(f"t:{row_id}" for row_id in range(2000)).values()))
    assert 0 < arrived == 2000 - call(site, "memc_failures()")
    frozen.process.send_signal(signal.SIGCONT)
    wait_until(lambda: call(site, "memc_stat_get_value(%s, 'pid')", address(frozen.port)), "the server to be used")
    assert CacheClient(frozen.port).stat("cmd_set") <= 21, "more than one row was sent, and waited for"


@on_mariadb
@with_memcached
def test_get_from_a_frozen_server_is_a_failure_and_not_a_miss(site):
    start(site)
    assert call(site, "memc_set('k', 'v')") == 1
    suspend(site.memcached.process)
    expect_calls(site, [("memc_get('k')", None), ("memc_failures()", 1), ("memc_get('k')", None)])
    assert b"does not answer" in call(site, "memc_last_error()")


def test_dead_server_fails_no_write(site):
    start(site, reserve_port())
    create_trigger(site)
    site.insert("t", ([row_id] for row_id in range(500)))
    expect_calls(site, [("COUNT(*) FROM t", 500), ("memc_failures()", 500), ("memc_get('k')", None)])


def keep_calling(connection, number, stop):
    """A value may be missing, or older after a change of the pool, but is never another connection's."""
    hits = 0
    while not stop.is_set():
        _, value, _, _ = connection.sql(f"SELECT memc_set('k{number}', 'v{number}'), memc_get('k{number}'),"
                                        f"memc_increment('n'), memc_add('n', 0)")[0]
        assert value in (None, b"v%d" % number)
        hits += value is not None
    return hits


@on_all_servers
def test_sixteen_connections_while_the_pool_changes_and_caches_are_killed(site):
    caches = [site.new_memcached() for _ in range(2)]
    servers = [address(cache.port) for cache in caches]
    start(site, *(cache.port for cache in caches))
    rng, stop = random.Random(1), threading.Event()
    with concurrent.futures.ThreadPoolExecutor(16) as threads:
        callers = [threads.submit(keep_calling, site.db.connect(), number, stop) for number in range(16)]
        try:
            for step in range(100):
                assert call(site, "memc_servers_set(%s)", ",".join(rng.sample(servers, rng.randint(1, 2)))) == 0
                assert call(site, "memc_behavior_set('KETAMA', %s)", step % 2) == 0
                if step % 20 == 10:
                    rng.choice(caches).restart()
        finally:
            stop.set()
        assert all(caller.result() > 0 for caller in callers)
    wait_until(lambda: call(site, "memc_set('after', 'v')") == 1, "the plugin to work again")


@on_mariadb
def test_pool_too_large_for_libmemcached_is_refused(site):
    port = reserve_port()
    start(site, port)
    server = address(port) + ","
    expect_calls(site, [("memc_behavior_set('KETAMA', 1)", 0), (f"memc_servers_set(REPEAT('{server}', 100))", 0),
                        (f"memc_servers_set(REPEAT('{server}', 101))", 1), ("memc_server_count()", 100)])


@on_mariadb
@with_memcached
def test_counter_is_never_sent_twice_and_survives_a_closed_connection(site):
    proxy = site.proxy_to(site.memcached)
    start(site, proxy.port)
    assert call(site, "memc_set('n', 0)") == 1
    proxy.cut()
    assert call(site, "memc_get('n')") == b"0"
    proxy.cut()
    assert site.connection.value("DO SLEEP(0.1); SELECT memc_increment('n')") == 1
    wait_until(lambda: len(proxy.links) == 3, "the proxy to know the connection")
    proxy.cut_after(len("END\r\n"))  # the answer to the plugin's check, and no more
    assert site.connection.value("DO SLEEP(0.1); SELECT memc_increment('n')") is None
    site.expect_now({"n": "2"})


@on_mariadb
def test_server_that_hangs_up_is_not_tried_for_every_row(site):
    proxy = site.proxy_to(site.memcached)
    start(site, proxy.port)
    accepted = []
    proxy.hang_up_on_clients(accepted.append)
    site.sql("SELECT memc_set(seq, 'v') FROM seq_1_to_5000")
    assert call(site, "memc_failures()") == 5000
    assert 0 < len(accepted) < 1000
