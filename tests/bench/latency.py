"""How soon a commit is in memcached, and what waiting for that costs."""
import re
import socket
import statistics
import threading
import time

from harness import semisync
from harness.cache_client import CacheClient
from harness.config import memcached_cache
from harness.ports import HOST
from harness.waiting import wait_until

from . import table
from .writers import DEFAULTS, Stoker, Zongji, configure

RATE = 1000


def _print_heading(title):
    print(f"\n{title}\n  {'':38}{'median us':>11}{'p99 us':>9}", flush=True)


def _print_spread(name, seconds):
    print(f"  {name:38}{statistics.median(seconds) * 1e6:11,.0f}{statistics.quantiles(seconds, n=100)[98] * 1e6:9,.0f}",
          flush=True)


def _commit_steadily(site, commits):
    """When each was sent."""
    sent, started = [], time.time()
    for row in range(commits):
        time.sleep(max(0, started + row / RATE - time.time()))
        sent.append(time.time())
        site.sql(f"UPDATE sbtest SET k = k + 1 WHERE id = {row}")
    return sent


def _delays(site, writer, commits):
    """memcached's own log says when it first stored each key, so nothing polls."""
    writer.start()
    log = bytearray()
    with socket.create_connection((HOST, writer.port)) as watcher:
        watcher.sendall(b"watch mutations\r\n")
        watcher.recv(4)

        def read():
            while data := watcher.recv(1 << 20):
                log.extend(data)
                time.sleep(0.1)
        reader = threading.Thread(target=read)
        reader.start()
        sent = _commit_steadily(site, commits)
        wait_until(lambda: b"key=sbtest%%3A%d " % (commits - 1) in log, "the last commit")
        table.check_arrival(site, CacheClient(writer.port), commits)
        writer.stop()
        reader.join()
    stores = re.findall(rb"ts=(\d+)\.(\d+) \S+ type=item_store key=sbtest%3A(\d+) ", log)
    stored = {int(row): int(whole) + int(micros) / 1e6 for whole, micros, row in reversed(stores)}
    return [stored[row] - sent[row] for row in range(commits)]


def latency(site, scaled, runs):
    commits = scaled(5000)
    _print_heading(
        f"From sending a commit until memcached has it, at {RATE:,} commits a second; {runs * commits:,} each")
    table.insert_unlogged(site, 0, commits)
    makers = {"@vlasky/zongji": lambda: Zongji(site, 64)} if Zongji.install() else {}
    makers["stoker, default settings"] = lambda: Stoker(site, DEFAULTS, 64)
    delays = {name: [] for name in makers}
    for _ in range(runs):
        for name, make in makers.items():
            delays[name] += _delays(site, make(), commits)
    for name in makers:
        _print_spread(name, delays[name])


def _commit_and_get(site, pairs):
    """The time of each commit, and how often the get after it found an old value."""
    seconds, old, base = [], 0, site.connection.value("SELECT k FROM sbtest WHERE id = 0")
    with socket.create_connection((HOST, site.memcached.port)) as cache:
        for k in range(base + 1, base + 1 + pairs):
            started = time.monotonic()
            site.sql(f"UPDATE sbtest SET k = {k} WHERE id = 0")
            seconds.append(time.monotonic() - started)
            cache.sendall(b"get sbtest:0\r\n")
            old += b'"k":%d,' % k not in cache.recv(4096)
    return seconds, old


def sync(site, scaled, runs):
    pairs = -(-scaled(100_000) // runs)
    _print_heading(f"The time of a commit, each followed by a get; {runs * pairs:,} each")
    table.insert_unlogged(site, 0, 1)
    switch = f"SET GLOBAL {semisync.enable(site.db)}_enabled = %s"
    samples = {False: [], True: []}
    for _ in range(runs):
        for waits in samples:
            site.db.admin.sql(switch, [int(waits)])
            daemon = configure(site, [table.RULE], memcached_cache(site.memcached.port), DEFAULTS | {"sync": waits})
            daemon.start()
            samples[waits].append(_commit_and_get(site, pairs))
            daemon.stop()
    for waits, results in samples.items():
        _print_spread(f"sync = {str(waits).lower()}: {sum(old for _, old in results):,} old values",
                      [each for seconds, _ in results for each in seconds])
