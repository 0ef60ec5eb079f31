"""The benchmarks. Each takes a site with an empty table, a function that scales row counts, and a number of runs."""
import statistics
import time

from harness.cache_client import CacheClient
from harness.config import embedded_cache, memcached_cache

from . import table
from .applications import applications
from .backlogs import hot, inserts, late, updates
from .blast import blast
from .caches import caches
from .cascades import cascades
from .commands import commands
from .latency import latency, sync
from .measuring import (cost_of_printing, cost_so_far, count_lines, median, print_cost, print_heading, print_ratio,
                        warm_memory)
from .overload import overload
from .queries import queries
from .scaling import scaling
from .shapes import shapes
from .site import site
from .staleness import staleness
from .store import store
from .tenants import tenants
from .trigger import trigger
from .writers import DEFAULTS, NO_WINDOW, Stoker, configure

PREFILL = table.RULE | {"prefill": True}


def _prefill(site, rows, cache, port, check):
    """From starting the process until it is ready."""
    daemon = configure(site, [PREFILL], cache, NO_WINDOW)
    warm_memory()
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


def _restart(daemon):
    began = time.monotonic()
    daemon.stop()
    stopped = time.monotonic()
    megabytes = (daemon.state_dir / "store").stat().st_size / 1e6
    daemon.start()
    return stopped - began, time.monotonic() - stopped, megabytes


def restart(site, scaled, runs):
    """The second size all but fills the store."""
    print(f"\nWarm restart of a prefilled 256 MB store\n  {'':38}{'stop, s':>10}{'start, s':>10}{'file, MB':>10}")
    loaded = 0
    for rows in map(scaled, (500_000, 840_000)):
        table.insert_unlogged(site, loaded, rows)
        loaded = rows
        daemon = configure(site, [PREFILL], embedded_cache(site.cache.port, memory="256MB"), NO_WINDOW)
        daemon.start()
        figures = map(statistics.median, zip(*(_restart(daemon) for _ in range(runs))))
        table.check_arrival(site, site.cache, rows)
        assert not any(daemon.resyncs().values()) and not daemon.logged("prefilled again"), "the start was cold"
        daemon.stop()
        print(f"  {f'{rows:,} keys':38}" + "".join(f"{figure:10.2f}" for figure in figures), flush=True)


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
    followers = {'fill_window = "0s"': Stoker(site, NO_WINDOW, 128), "default settings": Stoker(site, DEFAULTS, 128)}
    site.sql("BEGIN")
    table.insert(site, 0, rows)
    site.sql("COMMIT")
    for name, follower in followers.items():
        print_cost(name, rows, follower.catch_up(rows, table.check_passage, table.passed))


PARTS = {part.__name__: part for part in (inserts, updates, hot, late, caches, shapes, latency, scaling, sync, prefill,
                                          restart, memory, transaction, trigger, store, staleness, site, overload,
                                          blast, tenants, applications, queries, cascades, commands)}
