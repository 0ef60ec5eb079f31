"""TLS to the database: verified before the login is sent, on every connection, and never dropped for plain text."""
import contextlib
import functools
import socket
import threading
import time

import pytest

from harness import config
from harness.authority import Authority
from harness.config import query_rule, set_rule, watch
from harness.database import GRANTS, USER, Database
from harness.ports import HOST
from harness.waiting import wait_until
from marks import on_mariadb

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT); INSERT INTO t VALUES (1, 'old')"
RULE = set_rule("t", value="{v}", prefill=True)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def shared_database(authority, existing_database):
    """Its account is let in only over TLS, so a connection that forgot TLS shows."""
    if existing_database:
        pytest.skip("needs a database server of its own")
    with contextlib.ExitStack() as servers:
        def start(flavor):
            database = servers.enter_context(Database(flavor, *authority.server_options()))
            database.unlogged(f"ALTER USER {USER} REQUIRE SSL")
            return database
        yield functools.cache(start)


@pytest.fixture
def source(site, authority):
    """Makes the source's settings."""
    site.sql(TABLE)
    verified = {"tls": True, "tls_ca": authority.certificate}
    return lambda port=site.db.port, **more: config.source(port, **(verified | more))


def counter(database, name):
    return int(database.admin.sql("SHOW GLOBAL STATUS LIKE %s", [name])[0][1])


def expect_streaming(site, text="new"):
    site.sql("UPDATE t SET v = %s", [text])
    site.expect_settled({"t:1": text})


class Tap:
    """Passes one connection on to a server, and keeps what the client sends."""

    def __init__(self, server_port):
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sent = bytearray()
        self._thread = threading.Thread(target=self._serve, args=[server_port], daemon=True)
        self._thread.start()

    def _serve(self, server_port):
        with self._listener, self._listener.accept()[0] as client, socket.create_connection((HOST, server_port)) as db:
            threading.Thread(target=self._forward, args=(db, client, bytearray()), daemon=True).start()
            self._forward(client, db, self._sent)

    @staticmethod
    def _forward(source, target, copy):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                copy += data
                target.sendall(data)

    def sent(self):
        self._thread.join()
        return bytes(self._sent)

    def encrypted_bytes(self):
        """In TLS 1.3 records, after the 36-byte request. To end a handshake takes under 120, a login over 200."""
        rest, total = self.sent()[36:], 0
        while rest:
            size = int.from_bytes(rest[3:5], "big")
            total += size if rest[0] == 23 else 0
            rest = rest[5 + size:]
        return total


def test_every_connection_uses_tls(site, source):
    count = query_rule("count:{id}", "SELECT COUNT(*) FROM shop.t WHERE id = :id AND NOT SLEEP(0.2)", watch("t"),
                       prefill=True, keys="SELECT id FROM shop.t", **{"as": "scalar"})
    refused = counter(site.db, "Aborted_connects")
    site.start(RULE, count, source=source(), readers=[config.reader(site.db.port)])
    site.expect_now({"t:1": "old"})
    expect_streaming(site)
    site.expect_now({"count:1": "1"})
    assert site.daemon.verify().returncode == 0
    connections = counter(site.db, "Connections")
    wait_until(lambda: counter(site.db, "Connections") > connections, "the failover monitor's next connection")
    assert counter(site.db, "Aborted_connects") == refused
    assert not site.daemon.logged("error|warn")


def test_an_account_that_requires_tls_gets_the_advice(site, source):
    site.expect_refusal(1, "set tls = true", RULE)


@pytest.mark.parametrize("fault, message", [
    ("another authority", "tls_ca"), ("the system's authorities", "tls_ca"),
    ("another host", "not for localhost.*tls_name"), ("another name", "not for other.test.*tls_name")])
def test_an_unverified_server_gets_no_login(site, source, fault, message):
    tap = Tap(site.db.port)
    settings = {"another authority": {"tls_ca": Authority(site.directory, "other").certificate},
                "the system's authorities": {"tls_ca": None},
                "another host": {"host": "localhost"},
                "another name": {"tls_name": "other.test"}}[fault]
    site.expect_refusal(1, message, RULE, source=source(tap.port, **settings))
    assert tap.encrypted_bytes() < 120
    assert USER.encode() not in tap.sent()


def test_a_server_without_tls_gets_not_a_byte(site):
    site.use_own_database("--skip-ssl" if site.flavor.is_mariadb else "--tls-version=")
    site.sql(TABLE)
    tap = Tap(site.db.port)
    site.expect_refusal(1, "offers no TLS", RULE, source=config.source(tap.port, tls=True))
    assert tap.sent() == b""

    tap = Tap(site.db.port)
    site.configure(RULE, readers=[{**config.reader(tap.port), "tls": True}]).launch()
    assert tap.sent() == b""


def test_tls_name_stands_in_for_the_host(site, source):
    site.start(RULE, source=source(host="localhost", tls_name="db.test"))
    expect_streaming(site)


@on_mariadb
def test_the_systems_authorities_serve_without_tls_ca(site, source, authority):
    site.configure(RULE, source=source(tls_ca=None)).start(SSL_CERT_FILE=authority.certificate)
    expect_streaming(site)


def test_client_certificate(site, source, authority):
    site.db.create_user("certified", GRANTS)
    site.db.unlogged("ALTER USER certified REQUIRE SUBJECT '/CN=stoker'")
    certificate, key = authority.issue("stoker")
    site.expect_refusal(1, "set tls_certificate", RULE, source=source(user="certified"))
    site.start(RULE, source=source(user="certified", tls_certificate=certificate, tls_key=key),
               readers=[config.reader(site.db.port)])
    expect_streaming(site)


def test_events_over_16_mb_and_a_backlog(site, source):
    site.sql("ALTER TABLE t ADD padding LONGBLOB")
    site.start(RULE, source=source())
    with site.no_resync():
        site.sql("INSERT INTO t VALUES (0, 'large', REPEAT('x', 35000000))")
        site.insert("t", ((row_id, f"v{row_id}", b"y" * 100) for row_id in range(2, 10000)))
        site.expect({"t:0": "large"} | {f"t:{row_id}": f"v{row_id}" for row_id in range(2, 10000)})


def test_a_frozen_connection_holds_up_neither_the_daemon_nor_its_stop(site, source):
    proxy = site.proxy_to(site.db)
    site.start(RULE, source=source(proxy.port))
    proxy.freeze()
    site.sql("UPDATE t SET v = 'while frozen'")
    proxy.cut_after(10)  # inside a TLS record
    proxy.thaw()
    site.expect_settled({"t:1": "while frozen"})
    proxy.freeze()
    time.sleep(0.3)  # so that the fence waits for an answer too
    began = time.monotonic()
    site.daemon.stop()
    assert time.monotonic() - began < 4


def test_commits_are_acknowledged_under_tls(site, source):
    role = "master" if site.flavor.is_mariadb else "source"
    if not site.flavor.is_mariadb:
        site.db.unlogged("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
    site.set_global(f"rpl_semi_sync_{role}_wait_point", "AFTER_COMMIT")
    site.set_global(f"rpl_semi_sync_{role}_timeout", 3000)
    site.set_global(f"rpl_semi_sync_{role}_enabled", 1)
    site.start(RULE, source=source(), sync=True)
    for number in range(200):
        site.sql("UPDATE t SET v = %s", [number])
        site.expect_now({"t:1": str(number)})
    assert counter(site.db, f"Rpl_semi_sync_{role}_yes_tx") >= 200


@on_mariadb
def test_a_stalled_handshake_does_not_hold_up_a_stop(site, source):
    with socket.create_server((HOST, 0)) as listener, socket.create_connection((HOST, site.db.port)) as server:
        site.configure(RULE, source=source(listener.getsockname()[1])).launch()
        with listener.accept()[0] as client:
            client.sendall(server.recv(4096))
            assert len(client.recv(100, socket.MSG_WAITALL)) == 100  # into its first TLS record
            began = time.monotonic()
            site.daemon.stop()
            assert time.monotonic() - began < 3
