"""The benchmarks. Each takes a site with an empty table, a function that scales row counts, and a number of runs."""
import time

from harness.cache_client import CacheClient
from harness.config import embedded_cache, memcached_cache

from . import table
from .measuring import cost_of_printing, cost_so_far, count_lines, median, print_cost, print_heading, print_ratio
from .staleness import staleness
from .store import store
from .trigger import trigger

DEFAULTS = {"fill_window": None, "audit_interval": None}
NO_WINDOW = DEFAULTS | {"fill_window": "0s"}
VARIANTS = {'stoker, fill_window = "0s"': NO_WINDOW, "stoker, default settings": DEFAULTS}
PREFILL = table.RULE | {"prefill": True}
TIMEOUT = 3600
POLL = 0.05  # each look at /status costs the daemon some CPU


def _configure(site, rule, cache, settings):
    daemon = site.configure(rule, caches=[cache], **settings)
    daemon.timeout = TIMEOUT
    daemon.poll = POLL
    return daemon


class Follower:
    """A stopped daemon with its own memcached, whose checkpoint is the binlog's present end."""

    def __init__(self, site, settings, megabytes):
        self.site = site
        self.memcached = site.new_memcached(megabytes)
        self.daemon = _configure(site, table.RULE, memcached_cache(self.memcached.port), settings)
        self.daemon.start()
        self.daemon.wait_settled(site.db)
        self.daemon.stop()

    def catch_up(self, rows, check):
        """The time runs until the cache has every row; CPU and memory include any second pass."""
        started = time.monotonic()
        self.daemon.launch()
        self.daemon.wait_applied(self.site.db)
        seconds = time.monotonic() - started
        status = self.daemon.wait_settled(self.site.db)
        cost = cost_so_far(self.daemon.process, seconds)
        assert status["rows"] == rows and not any(self.daemon.resyncs().values()), f"not all streamed: {status}"
        check(self.site, CacheClient(self.memcached.port), rows)
        self.daemon.stop()
        self.memcached.kill()
        return cost


def _backlog(site, rows, runs, write):
    site.sql("FLUSH BINARY LOGS")
    first_file, _ = site.db.binlog_end()
    followers = {name: [Follower(site, settings, 64 + rows // 2000) for _ in range(runs)]
                 for name, settings in VARIANTS.items()}
    write()

    command = site.db.client_command("mysqlbinlog", "--read-from-remote-server", "--to-last-log", "-v", first_file)
    assert count_lines(command, "^### \\(INSERT\\|UPDATE\\)") == rows
    references, samples = [], {name: [] for name in VARIANTS}
    for run in range(runs):  # interleaved, so that a busy moment of the machine favours nobody
        references.append(cost_of_printing(command))
        for name in VARIANTS:
            samples[name].append(followers[name][run].catch_up(rows, table.check_arrival))
    reference, costs = median(references), {name: median(samples[name]) for name in VARIANTS}
    print_cost("mysqlbinlog -v, printing only", rows, reference)
    for name, cost in costs.items():
        print_cost(name, rows, cost)
    for name, cost in costs.items():
        print_ratio(f"CPU of mysqlbinlog / {name}", reference.cpu_seconds, cost.cpu_seconds)


def inserts(site, scaled, runs):
    rows = scaled(1_000_000)
    print_heading(f"Backlog A: {rows:,} inserts, {table.BATCH:,} a transaction, into memcached")
    _backlog(site, rows, runs, lambda: table.insert(site, 0, rows))


def updates(site, scaled, runs):
    rows = scaled(200_000)
    print_heading(f"Backlog B: {rows:,} single-row updates, into memcached")
    table.insert_unlogged(site, 0, rows)
    _backlog(site, rows, runs, lambda: table.update_each(site, rows))


def _prefill(site, rows, cache, port, check):
    """From starting the process until it is ready."""
    daemon = _configure(site, PREFILL, cache, NO_WINDOW)
    started = time.monotonic()
    daemon.start()
    cost = cost_so_far(daemon.process, time.monotonic() - started)
    check(site, CacheClient(port), rows)
    daemon.stop()
    return cost


def prefill(site, scaled, runs):
    rows = scaled(1_000_000)
    print_heading(f"Prefill of {rows:,} rows into the embedded store")
    table.insert_unlogged(site, 0, rows)
    command = site.db.client_command("mysql", "--quick", "-N", "-e", "SELECT * FROM shop.sbtest")
    assert count_lines(command, "") == rows
    reference = median(cost_of_printing(command) for _ in range(runs))
    print_cost("mysql --quick, printing only", rows, reference)
    store = embedded_cache(site.cache.port, memory="1024MB")
    cost = median(_prefill(site, rows, store, site.cache.port, table.check_arrival) for _ in range(runs))
    print_cost("stoker", rows, cost)
    print_ratio("time of stoker / mysql --quick", cost.seconds, reference.seconds)


def memory(site, scaled, _runs):
    print_heading("Memory of a prefill into memcached, one run each")
    loaded = 0
    for rows in map(scaled, (1_000_000, 3_000_000, 10_000_000)):
        table.insert_unlogged(site, loaded, rows)
        loaded = rows
        port = site.new_memcached().port
        print_cost(f"{rows:,} rows", rows, _prefill(site, rows, memcached_cache(port), port, table.check_passage))


def transaction(site, scaled, _runs):
    rows = scaled(5_000_000)
    print_heading(f"One transaction of {rows:,} inserts into memcached, one run each")
    followers = {name: Follower(site, settings, 128) for name, settings in VARIANTS.items()}
    site.sql("BEGIN")
    table.insert(site, 0, rows)
    site.sql("COMMIT")
    for name, follower in followers.items():
        print_cost(name, rows, follower.catch_up(rows, table.check_passage))


PARTS = {part.__name__: part for part in (inserts, updates, prefill, memory, transaction, trigger, store, staleness)}
