"""The embedded store beside memcached: each has as many threads and the same memory, and gets the same load."""
import concurrent.futures
import statistics
import time

from harness.cache_client import CacheClient
from harness.config import embedded_cache
from harness.process import run

from .measuring import build, cost_so_far

MEGABYTES = 64
VALUE_SIZE = 220
KEYS = 100_000
CONNECTIONS = 32
THREADS = (1, 2, 4)
LOADS = [(protocol, depth) for depth in (1, 16) for protocol in ("classic", "meta", "binary")]


class Server:
    def __init__(self, generator, process, port, threads):
        self.generator, self.process, self.port, self.threads = generator, process, port, threads
        assert CacheClient(port).stat("threads") == threads

    def _load(self, protocol, connections, depth, operations, keys):
        return int(run([self.generator, self.port, protocol, connections, depth, operations, keys, VALUE_SIZE]))

    def fill(self, keys):
        self._load("classic", 1, 100, 0, keys)

    def rates(self, protocol, depth, operations):
        """Operations a CPU second of the server, and a wall second. Each thread brings one generator."""
        share = protocol, CONNECTIONS // self.threads, depth, max(1, operations // self.threads), KEYS
        before = cost_so_far(self.process, time.monotonic())
        with concurrent.futures.ThreadPoolExecutor(self.threads) as pool:
            done = sum(pool.map(lambda _: self._load(*share), range(self.threads)))
        after = cost_so_far(self.process, time.monotonic())
        return done / (after.cpu_seconds - before.cpu_seconds), done / (after.seconds - before.seconds)

    def items_held(self):
        """After three times as many were stored as could fit."""
        self.fill(3 * (MEGABYTES << 20) // VALUE_SIZE)
        return CacheClient(self.port).stat("curr_items")


def _print_row(name, ours, theirs):
    print(f"  {name:26}" + "".join(f"{a:12,.0f}{b:12,.0f}{a / b:8.2f}" for a, b in zip(ours, theirs)), flush=True)


def _compare(site, generator, threads, scaled, runs):
    print(f"\n  {f'threads = {threads}':26}{'operations a CPU second':>32}{'operations a wall second':>32}\n"
          f"  {'':26}" + f"{'stoker':>12}{'memcached':>12}{'ratio':>8}" * 2)
    cache = embedded_cache(site.cache.port, memory=f"{MEGABYTES}MB") | {"threads": threads}
    daemon = site.start(source=None, caches=[cache])
    memcached = site.new_memcached(MEGABYTES, "-t", threads)
    servers = (Server(generator, daemon.process, site.cache.port, threads),
               Server(generator, memcached.process, memcached.port, threads))
    for server in servers:
        server.fill(KEYS)
    for protocol, depth in LOADS:
        operations = scaled(300_000 if depth == 1 else 2_000_000)
        samples = [[server.rates(protocol, depth, operations) for server in servers]
                   for _ in range(runs)]  # interleaved, so that a busy moment of the machine favours nobody
        _print_row(f"{protocol}, {depth} at a time", *(map(statistics.median, zip(*rates)) for rates in zip(*samples)))
    _print_row("items held", *([server.items_held()] for server in servers))
    _print_row("peak MiB", *([cost_so_far(server.process, 0).peak_mib] for server in servers))
    daemon.stop()
    memcached.kill()


def store(site, scaled, runs):
    print(f"\nEmbedded store: {MEGABYTES} MB, {VALUE_SIZE}-byte values, {CONNECTIONS} connections, 9 gets to 1 set")
    generator = build(site, "store_load")
    for threads in THREADS:
        _compare(site, generator, threads, scaled, runs)
