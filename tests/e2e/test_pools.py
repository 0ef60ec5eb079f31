"""memcached pools: placement, prefixes, proxies, sockets, TLS and logins."""
import json
import socket
import ssl

import pytest

import clients
from harness.authority import make_certificate
from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache, set_rule
from harness.daemon import run_stoker
from harness.ports import HOST, address, reserve_port
from harness.process import spawn
from harness.servers import Twemproxy
from harness.waiting import wait_until
from marks import on_mariadb

pytestmark = on_mariadb

ROWS = 200
KEYS = [f"t:{row_id}" for row_id in range(ROWS)]
PREFILLED = set_rule("t", value="é{v}", prefill=True)


def create_table(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    site.insert("t", ((row_id, 0) for row_id in range(ROWS)))


def new_pool(site, size=3):
    servers = [site.new_memcached(16) for _ in range(size)]
    return servers, [server.port for server in servers]


def held(*servers):
    """Each key's values on all the servers."""
    found = [CacheClient(server.port).get_many(KEYS) for server in servers]
    return {key: [values[key].decode() for values in found if values[key] is not None] for key in KEYS}


def verify(site, status):
    result = site.daemon.verify("--json")
    assert result.returncode == status, result.stderr
    counts = json.loads(result.stdout)["rules"][0]
    return counts["checked"], counts["stale"], counts["missing"], counts["orphaned"]


@pytest.mark.parametrize("client", clients.NAMES)
def test_real_client_reads_what_stoker_wrote(site, client):
    if not clients.command_of(client):
        pytest.skip(f"{client} is not installed; tests/cache has its vectors")
    _, ports = new_pool(site)
    servers = [f"{host}:{port}:{weight if clients.has_weights(client) else 1}"
               for host, port, weight in zip(["localhost", HOST, HOST], ports, [2, 1, 3])]
    create_table(site)
    site.start(PREFILLED, caches=[memcached_cache() | {"servers": servers, "client": client, "prefix": "app:"}])
    site.sql("UPDATE t SET v = 1 WHERE id < 100; DELETE FROM t WHERE id >= 150")
    site.wait_applied()
    assert clients.run_client(client, "app:", servers, "get", KEYS) == ["é1"] * 100 + ["é0"] * 50 + [""] * 50
    assert sum(CacheClient(port).stat("curr_items") for port in ports) == 150


def test_changed_pool_moves_the_keys_and_verify_follows(site):
    servers, ports = new_pool(site)
    create_table(site)
    site.start(PREFILLED, caches=[memcached_cache(*ports[:2]) | {"client": "php"}]).stop()
    site.sql("UPDATE t SET v = 1")
    site.daemon.configure(caches=[memcached_cache(*ports) | {"client": "php"}])
    site.daemon.start()
    site.wait_settled()
    assert held(*servers) == dict.fromkeys(KEYS, ["é1"])
    assert verify(site, 0) == (ROWS, 0, 0, 0)
    site.db.unlogged("UPDATE shop.t SET v = 2 WHERE id < 30; DELETE FROM shop.t WHERE id >= 190")
    assert verify(site, 1) == (ROWS, 30, 0, 10)


def test_dead_server_holds_up_no_other_and_its_keys_are_deleted_on_the_rest(site):
    (dead, alive, other), ports = new_pool(site)
    create_table(site)
    site.start(PREFILLED | {"caches": ["pool", "second"]},
               caches=[memcached_cache(*ports[:2]) | {"client": "dalli"}, memcached_cache(ports[2], name="second")])
    homeless = [key for key, values in held(dead).items() if values]
    dead.kill()
    site.daemon.wait_http("/healthz", 503)
    CacheClient(alive.port).set_many(dict.fromkeys(homeless, "filled by a client that failed over"))
    site.sql("UPDATE t SET v = 1")
    wait_until(lambda: held(alive) == {key: [] if key in homeless else ["é1"] for key in KEYS}, "the live server")
    wait_until(lambda: held(other) == dict.fromkeys(KEYS, ["é1"]), "the second pool")
    dead.start()
    site.wait_settled()
    assert held(dead, alive) == dict.fromkeys(KEYS, ["é1"])


@pytest.mark.parametrize("cache_kind", ["memcached", "redis"])
def test_prefix_bounds_a_resync(site):
    create_table(site)
    site.cache.set_many({"a:t:999": "orphan", "t:999": "kept", "b:t:999": "kept"})
    site.start(PREFILLED, caches=[memcached_cache(site.cache.port) | {"type": site.cache_kind, "prefix": "a:"}])
    site.expect_now({"a:t:1": "é0", "t:1": None, "a:t:999": None, "t:999": "kept", "b:t:999": "kept"})
    assert verify(site, 0) == (ROWS, 0, 0, 0)


def start_behind_twemproxy(site, *rules):
    servers, ports = new_pool(site, 2)
    proxy = site.new_server(Twemproxy(*ports))
    create_table(site)
    site.cache = CacheClient(proxy.port)
    site.cache.set_many({"t:1": "stale", "page:1": "stale", "front": "stale", "page:me": "kept"})
    site.start(*rules, caches=[memcached_cache(proxy.port)])
    return servers


def test_behind_twemproxy_keys_are_derived_from_rows(site):
    start_behind_twemproxy(site, PREFILLED, delete_rule("t", ["page:{id}", "front"], name="page"))
    site.expect_now({"t:1": "é0", "page:1": None, "front": None, "page:me": "kept"})
    site.sql("UPDATE t SET v = 1 WHERE id = 1")
    site.expect_settled({"t:1": "é1"})
    site.cache.set("page:2", "old shape")
    site.sql("ALTER TABLE t MODIFY v SMALLINT")
    site.expect_settled({"page:2": None, "t:2": "é0"})
    site.db.unlogged("UPDATE shop.t SET v = 2 WHERE id < 3")
    site.cache.set("t:7", "")  # which could be a lease, but twemproxy hangs up on the question
    assert verify(site, 1) == (ROWS, 4, 0, 0)


def test_behind_twemproxy_keys_of_vanished_rows_are_reported_until_a_flush(site):
    servers = start_behind_twemproxy(site, PREFILLED)
    site.sql("TRUNCATE t; INSERT INTO t VALUES (1, 7)")
    site.expect_eventually({"t:1": "é7"})
    site.daemon.wait_logged("t_rule", "could not reach")
    site.daemon.stop()
    site.daemon.launch()
    site.daemon.wait_status(lambda status: "stoker flushed --cache pool" in str(status["problems"]), "the report")
    for server in servers:
        CacheClient(server.port).command("flush_all")
    assert run_stoker("flushed", "-c", site.daemon.config_path).returncode == 0
    site.expect_settled({"t:1": "é7", "t:2": None})


def test_dead_server_behind_twemproxy_holds_up_no_other(site):
    dead, alive = start_behind_twemproxy(site, PREFILLED)
    theirs = [key for key, values in held(alive).items() if values]
    dead.kill()
    for version in 1, 2:
        site.sql(f"UPDATE t SET v = {version}")
        site.expect_eventually(dict.fromkeys(theirs, f"é{version}"), CacheClient(alive.port))
    site.daemon.wait_http("/healthz", 503)
    dead.start()
    site.expect_settled(dict.fromkeys(KEYS, "é2"))


def expect_to_work(site, **cache):
    """Through a prefill, a transaction larger than any buffer, and a sweep, as verify sees it."""
    site.start(set_rule("t", value="{v}" + "x" * 9990, prefill=True), caches=[memcached_cache() | cache])
    site.sql("UPDATE t SET v = 1234567890")
    site.wait_settled()
    site.sql("SET binlog_format = STATEMENT; DELETE FROM t WHERE id >= 150; SET binlog_format = ROW")
    site.wait_settled()
    assert verify(site, 0) == (150, 0, 0, 0)
    assert not site.daemon.logged("does not answer")


def expect_problem(site, text, **cache):
    site.configure(PREFILLED, caches=[memcached_cache() | cache]).launch()
    site.daemon.wait_status(lambda status: text in str(status["problems"]), f"a problem with {text!r}")
    site.daemon.stop()


def test_unix_socket(site, tmp_path_factory):
    create_table(site)
    path = tmp_path_factory.mktemp("s") / "socket"
    server = spawn(["memcached", "-s", path, "-u", path.parent.owner(), "-t", 1], "/dev/null")
    try:
        expect_to_work(site, servers=[str(path)])
    finally:
        server.kill()


def test_tls_is_verified(site, tmp_path):
    create_table(site)
    certificate, key = make_certificate(tmp_path)
    server = site.new_memcached(64, "-Z", "-o", f"ssl_chain_cert={certificate},ssl_key={key}")
    cache = {"servers": [address(server.port)], "tls": True}
    expect_problem(site, "self-signed", **cache)
    expect_problem(site, "mismatch", **cache, tls_ca=certificate, tls_name="other.example")
    expect_problem(site, "TLS with", servers=[address(site.memcached.port)], tls=True, tls_ca=certificate)
    expect_to_work(site, **cache, tls_ca=certificate)
    with socket.create_connection((HOST, server.port)) as plain:
        with ssl.create_default_context(cafile=certificate).wrap_socket(plain, server_hostname=HOST) as secure:
            secure.sendall(b"get t:1\r\n")
            assert secure.recv(100).startswith(b"VALUE t:1 0 10000\r\n1234567890")


def test_login(site, tmp_path):
    create_table(site)
    (tmp_path / "users").write_text("app:pass-phrase\n")
    cache = {"servers": [address(site.new_memcached(64, "-Y", tmp_path / "users").port)]}
    expect_problem(site, "wants a login", **cache)
    expect_problem(site, "refuses the user or the password", **cache, user="app", password="wrong")
    expect_to_work(site, **cache, user="app", password="pass-phrase")
    assert "pass-phrase" not in site.daemon.log


def test_password_is_not_stored_on_a_server_that_wants_none(site):
    create_table(site)
    expect_to_work(site, servers=[address(site.memcached.port)], user="app", password="pass-phrase")
    assert CacheClient(site.memcached.port).stat("curr_items") == 150


def test_missing_certificate_file_is_a_config_error(site):
    site.expect_refusal(2, "tls_ca /absent.pem", PREFILLED,
                        caches=[memcached_cache(reserve_port()) | {"tls": True, "tls_ca": "/absent.pem"}])
