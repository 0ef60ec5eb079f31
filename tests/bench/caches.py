"""Catching up into each kind of cache, on default settings, beside the rate at which that cache takes commands."""
import statistics
import time

from harness import oracle
from harness.process import run
from harness.waiting import wait_until

from . import table
from .backlogs import SETTLING_SECONDS
from .cache_kinds import MemcachedPool, OneRedis, OneVarnish, RedisCluster
from .measuring import build, cost_so_far, median, warm_memory
from .writers import DEFAULTS, TIMEOUT, configure

BACKLOGS = [(rows, (OneRedis, RedisCluster, MemcachedPool)) for rows in (100_000, 1_000_000)]
BACKLOGS += [(rows, (OneVarnish,)) for rows in (10_000, 100_000)]


def _limit(site, replay, cache, action):
    """The seconds that the cache takes for ready-made commands."""
    arguments = []
    for port, commands in cache.commands(action).items():
        path = site.directory / f"commands{len(arguments)}"
        path.write_bytes(commands)
        arguments += port, path
    seconds = float(run([replay, *arguments]))
    assert cache.done(action) == cache.rows
    return seconds


def _stopped_daemons(site, caches):
    """One for each cache and action, whose checkpoint is the binlog's present end."""
    daemons = {(cache, action): configure(site, [rule], cache.config, DEFAULTS)
               for cache in caches for action, rule in cache.rules.items()}
    for daemon in daemons.values():
        daemon.launch()
    for daemon in daemons.values():
        daemon.wait_settled(site.db)
        daemon.stop()
    return daemons


def _catch_up(site, cache, action, daemon):
    """The time ends when the cache says that every key is right. CPU and memory include any second pass."""
    started = time.monotonic()
    daemon.launch()
    wait_until(lambda: cache.done(action) == cache.rows, "every row", TIMEOUT, 0.005)
    seconds = time.monotonic() - started
    assert daemon.wait_settled(site.db)["rows"] == cache.rows and not any(daemon.resyncs().values())
    cost = cost_so_far(daemon.process, seconds)
    daemon.stop()
    if action == "set":
        site.expect_now(oracle.expected_values(site.db, table.RULE, f"id % {cache.rows // 1000 + 1} = 0"), cache)
    return cost


def _use_up(cache, measure):
    """Measures each action in turn, and frees the servers' memory."""
    results = {action: measure(cache, action) for action in cache.rules}
    for server in cache.servers:
        server.kill()
    return results


def _backlog(site, replay, rows, kinds, runs):
    site.sql("TRUNCATE sbtest")
    caches = {kind: [kind(site, rows) for _ in range(runs)] for kind in kinds}
    daemons = _stopped_daemons(site, sum(caches.values(), []))
    table.insert(site, 0, rows)
    time.sleep(SETTLING_SECONDS)
    warm_memory()
    for kind in kinds:
        samples = [(_use_up(kind(site, rows), lambda twin, action: _limit(site, replay, twin, action)),
                    _use_up(cache, lambda cache, action: _catch_up(site, cache, action, daemons[cache, action])))
                   for cache in caches[kind]]
        for action in kind.rules:
            limit = statistics.median(limits[action] for limits, _ in samples)
            cost = median(costs[action] for _, costs in samples)
            print(f"  {f'{kind.name}, {action}':28}{rows:10,}{rows / limit:14,.0f}{rows / cost.seconds:14,.0f}"
                  f"{limit / cost.seconds:7.2f}{cost.cpu_seconds / rows * 1e6:12.2f}{cost.peak_mib:10.1f}", flush=True)


def caches(site, scaled, runs):
    print(f"\nA backlog of inserts into each kind of cache, on default settings\n  {'':28}{'rows':>10}"
          f"{'limit rows/s':>14}{'stoker rows/s':>14}{'ratio':>7}{'CPU us/row':>12}{'peak MiB':>10}")
    replay = build(site, "replay")
    for rows, kinds in BACKLOGS:
        _backlog(site, replay, scaled(rows), kinds, runs)
