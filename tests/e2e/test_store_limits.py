"""The store under many, slow and wrong clients, and within its memory."""
import concurrent.futures
import contextlib
import pathlib
import random
import resource
import socket

import pytest

from harness.config import embedded_cache
from harness.daemon import binary
from harness.ports import HOST, address
from store.serving import MB, connect_many, peak_resident_bytes, serve
from store.wire import HEADER, Connection, Op, set_request

CAP = 64
LARGE = b"v" * 1_000_000
LARGE_REPLY = b"VALUE large 0 %d\r\n%s\r\nEND\r\n" % (len(LARGE), LARGE)


@pytest.fixture
def stack():
    """Closes connections, and allows enough of them."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2048:
        pytest.skip("needs 2,048 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def sanitized():
    program = pathlib.Path(binary()).read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


@pytest.fixture
def capped(site_without_database, sanitized):
    """The port of a full store. Its peak memory is checked when the test ends, unless a sanitizer's hides it."""
    site = site_without_database
    serve(site, CAP)
    with Connection(site.cache.port) as client:
        for number in range(2 * CAP * 10):
            client.send(b"ms filler:%d 100000 q\r\n%s\r\n" % (number, LARGE[:100_000]))
        assert client.ask(b"") == b""
    yield site.cache.port
    if not sanitized:
        peak = peak_resident_bytes(site.daemon.process) / MB
        print(f"peak resident memory: {peak:.1f} MB")
        assert peak <= 1.15 * CAP + 32


def assert_serves(port):
    """Small and large requests, from a newcomer."""
    with Connection(port) as client:
        assert client.ask(set_request(b"small", b"x") + b"mg small v\r\n") == b"STORED\r\nVA 1\r\nx\r\n"
        assert client.ask(set_request(b"large", LARGE) + b"get large\r\n") == b"STORED\r\n" + LARGE_REPLY


def test_thousand_connections(capped, stack, site_without_database):
    clients = connect_many(stack, capped, 1000)
    for number, client in enumerate(clients):
        client.send(b"set own:%d 0 0 4\r\n%04d\r\nget ow" % (number, number))
    for number, client in enumerate(clients):
        client.send(b"n:%d\r\n" % number)
    for number, client in enumerate(clients):
        client.expect(b"STORED\r\nVALUE own:%d 0 4\r\n%04d\r\nEND\r\n" % (number, number))
    assert site_without_database.cache.stat("curr_connections") > 1000


def test_bad_request_costs_only_its_own_connection(capped, stack):
    bystander, = connect_many(stack, capped, 1)
    assert bystander.ask(set_request(b"kept", b"x")) == b"STORED\r\n"
    unfinished = [b"get ke", b"set a 0 0 5\r\nab", b"ms a 1000000\r\n", b"set a 0 0 2000000000\r\n" + LARGE * 3,
                  b"\x80\x01", HEADER.pack(0x80, Op.SET, 1, 8, 0, 0, 2**32 - 1, 0, 0) + LARGE,
                  b"get filler:1279\r\n" * 500]
    for client, request in zip(connect_many(stack, capped, len(unfinished)), unfinished):
        client.send(request)
    noise = random.Random(1).randbytes(50_000)
    for request in [b"x" * 100_000, b"get " + b"k " * 600_000, b"POST / HTTP/1.1\r\n\r\nflush_all\r\n", b"\x80" + noise,
                    b"x" + noise + b"\r\nquit\r\n"]:
        with Connection(capped) as client, contextlib.suppress(ConnectionError):
            client.send(request)
            client.rest()
    assert bystander.ask(b"mg kept v\r\n") == b"VA 1\r\nx\r\n"
    assert_serves(capped)


def test_churn_of_mixed_sizes(capped, sanitized):
    if sanitized:
        pytest.skip("a sanitizer's own memory hides the daemon's")
    rng = random.Random(1)
    with Connection(capped) as client:
        for largest in [100, 1_000_000, 2000, 50_000, 10, 300_000, 500]:
            for _ in range(20):
                batch = bytearray()
                while len(batch) < (MB if largest <= 100 else 4 * MB):
                    size, key = rng.randrange(largest), rng.randrange(1_000_000)
                    batch += b"ms %d %d q\r\n%s\r\nmg %d q\r\n" % (key, size, LARGE[:size], key // 2)
                assert set(client.ask(batch).split()) <= {b"HD"}


def test_many_connections_send_and_fetch_large_values(capped, stack):
    def work(client):
        for _ in range(2):
            client.send(set_request(b"large", LARGE) + b"get large\r\n")
            client.expect(b"STORED\r\n" + LARGE_REPLY)

    clients = connect_many(stack, capped, 150)
    with concurrent.futures.ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(work, clients))


def test_unfinished_large_values_hold_up_nobody(capped, stack):
    clients, request = connect_many(stack, capped, 150), set_request(b"slow", LARGE)
    for client in clients:
        client.send(request[:-100_000])
    assert_serves(capped)
    for client in clients:
        client.send(request[-100_000:])
    for client in clients:
        client.expect(b"STORED\r\n")


def test_clients_that_do_not_read_hold_up_nobody(capped, stack):
    assert_serves(capped)
    for client in connect_many(stack, capped, 100, receive_buffer=4096):
        client.send(b"get large\r\n" * 50)
    assert_serves(capped)


def test_writes_and_scans_spare_the_hot_keys(site_without_database):
    serve(site_without_database, megabytes=8)
    cache, hot = site_without_database.cache, {f"hot:{number}": b"h" * 220 for number in range(2000)}
    cache.set_many(hot)
    with Connection(cache.port) as client:
        for start in range(0, 40_000, 2000):  # five times the cap
            if start % 4000 == 0:
                assert cache.get_many(hot) == hot
            assert client.ask(b"".join(b"ms row:%d 1000 q\r\n%s\r\nmg row:%d\r\n" % (number, LARGE[:1000], number)
                                       for number in range(start, start + 2000))) == b"HD\r\n" * 2000
    assert cache.get_many(hot) == hot and cache.stat("evictions") > 30_000


def test_default_address_is_loopback(site_without_database):
    """The port may be anybody's, so it is never connected to: the test holds it, or finds it held."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(socket.create_server((HOST, 11211)))
        for caches in None, [{"name": "local", "type": "embedded"}]:
            site_without_database.expect_refusal(1, r"cannot listen on 127\.0\.0\.1:11211", source=None, caches=caches)


def test_taken_port_is_named(site_without_database):
    port = site_without_database.cache.port
    with socket.create_server((HOST, port)):
        site_without_database.expect_refusal(1, f"{address(port)}.*in use.*stop the program that has this port",
                                             source=None, caches=[embedded_cache(port)])
