"""The store serves on several threads. Connections that are open together are spread over all of them."""
import concurrent.futures
import contextlib
import os
import pathlib
import re

import pytest

from harness.config import embedded_cache, set_rule
from harness.waiting import wait_until
from marks import on_mariadb
from store.serving import THREADS, connect_many, serve, threaded_cache
from store.wire import Connection, set_request

CLIENTS = 2 * THREADS
USER = set_rule("users", "user:{id}", name="user", value="{name}", read_through=True)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def at_once(work, clients):
    with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(work, range(len(clients)), clients))


def stats(client):
    return {name.decode(): int(value) for name, value in re.findall(rb"STAT (\w+) (\d+)\r", client.ask(b"stats\r\n"))}


def wakes_by_worker(daemon):
    """How often each of the store's threads has slept, and so has been woken."""
    statuses = [path.read_text() for path in pathlib.Path(f"/proc/{daemon.process.pid}/task").glob("*/status")]
    return [int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])
            for status in statuses if status.startswith("Name:\tstore\n")]


def test_concurrent_changes_of_one_key_all_count(site_without_database, stack):
    rounds, burst = 40, 50
    clients = connect_many(stack, serve(site_without_database), CLIENTS)
    clients[0].ask(set_request(b"count", b"0") + set_request(b"swapped", b"0") + set_request(b"log", b""))

    def swap(client):
        cas, number = re.fullmatch(rb"VA \d+ c(\d+)\r\n(\d+)\r\n", client.ask(b"mg swapped c v\r\n")).groups()
        value = b"%d" % (int(number) + 1)
        return client.ask(b"cas swapped 0 0 %d %s\r\n%s\r\n" % (len(value), cas, value)) == b"STORED\r\n"

    def work(number, client):
        counts = []
        for _ in range(rounds):
            counts += client.ask(b"incr count 1\r\nappend log 0 0 1 noreply\r\n%d\r\n" % number * burst).split()
            while not swap(client):
                pass
        return counts

    total = CLIENTS * rounds * burst
    assert sorted(int(count) for counts in at_once(work, clients) for count in counts) == list(range(1, total + 1))
    assert clients[0].ask(b"mg swapped v\r\n").split()[-1] == b"%d" % (CLIENTS * rounds)
    log = clients[0].ask(b"mg log v\r\n").split()[-1]
    assert sorted(log) == sorted(b"".join(b"%d" % number * rounds * burst for number in range(CLIENTS)))
    assert [wakes > rounds / 4 for wakes in wakes_by_worker(site_without_database.daemon)] == [True] * THREADS
    for client in clients:
        assert stats(client).items() >= {"incr_hits": total, "cas_hits": CLIENTS * rounds, "threads": THREADS}.items()
    clients[-1].ask(b"stats reset\r\n")
    assert stats(clients[0])["incr_hits"] == 0


def test_a_listing_misses_no_key_while_other_threads_write(site_without_database, stack):
    clients = connect_many(stack, serve(site_without_database), THREADS)
    kept = [b"kept%d" % number for number in range(2000)]
    clients[0].ask(b"".join(set_request(key, b"x") for key in kept))

    def work(number, client):
        for size in range(0, 100, 20):  # a value of another size moves its item
            if number == 0:
                assert sorted(re.findall(rb"key=(\w+)", client.ask(b"lru_crawler metadump all\r\n"))) == sorted(kept)
            else:
                client.ask(b"".join(set_request(key, b"x" * (size + 8 * number)) for key in kept))

    at_once(work, clients)


def test_the_limit_on_clients_is_for_all_threads_together(site_without_database, stack):
    site = site_without_database
    site.configure(source=None, caches=[threaded_cache(site)]).launch("prlimit", "--nofile=200")
    site.daemon.wait_ready()
    clients = connect_many(stack, site.cache.port, 100)
    assert stats(clients[-1]).items() >= {"max_connections": 100, "curr_connections": 100}.items()
    with Connection(site.cache.port) as refused:
        assert refused.rest() == b"ERROR Too many open connections\r\n"
    at_once(lambda _, client: client.send(b"quit\r\n"), clients[:CLIENTS])
    wait_until(lambda: stats(clients[-1])["curr_connections"] == 100 - CLIENTS, "the clients to leave")
    for newcomer in connect_many(stack, site.cache.port, CLIENTS):
        assert stats(newcomer)["rejected_connections"] == 1


@pytest.mark.parametrize("cores", [1, 2])
def test_by_default_there_are_no_more_threads_than_cores(site_without_database, cores):
    site, allowed = site_without_database, sorted(os.sched_getaffinity(0))[:cores]
    site.configure(source=None, caches=[embedded_cache(site.cache.port)])
    site.daemon.launch("taskset", "-c", ",".join(map(str, allowed)))
    site.daemon.wait_ready()
    assert site.cache.stat("threads") == len(allowed)


@on_mariadb
def test_clients_of_every_thread_share_a_read_through_a_reload_and_a_restart(site, stack):
    def totals():
        return site.daemon.status()["rules"][0]["read_through"]

    def read_all(_, client):
        return [client.ask(b"mg user:%d v\r\n" % number) for number in range(100)]

    site.sql("CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20))")
    site.insert("users", [(number, f"{number:03}") for number in range(100)])
    replies = [[b"VA 3\r\n%03d\r\n" % number for number in range(100)]] * CLIENTS
    site.start(USER, caches=[threaded_cache(site)])
    site.wait_settled()
    clients = connect_many(stack, site.cache.port, CLIENTS)
    with site.db.connect() as holder:
        holder.sql("LOCK TABLES users WRITE")
        at_once(lambda _, client: client.send(b"mg user:7 v\r\n"), clients)
        wait_until(lambda: totals()["shared"] == CLIENTS - 1, "every client to wait")
    for client in clients:
        client.expect(b"VA 3\r\n007\r\n")
    assert at_once(read_all, clients) == replies and totals()["reads"] == 100
    assert "reloaded" in site.daemon.reload(rules=[USER, set_rule("users", "name:{id}", value="{name}")])
    site.wait_settled()
    assert at_once(read_all, clients) == replies
    site.daemon.restart()
    assert [client.rest() for client in clients] == [b""] * CLIENTS
    assert at_once(read_all, connect_many(stack, site.cache.port, CLIENTS)) == replies and totals()["reads"] == 0
