"""A backlog under a query rule: how long its keys are stale and cold, and what it costs the database."""
import time

from harness.cache_client import CacheClient
from harness.config import memcached_cache, query_rule

from .measuring import cost_so_far
from .reading import LOAD_HEADING, Load, Selects, fill, middle_run, wait_for_keys
from .table import BATCH
from .watching import OLD, plant
from .writers import DEFAULTS, configure

KEY = "post:%d"
TABLES = """
    CREATE TABLE users (id INT PRIMARY KEY, version INT);
    CREATE TABLE members (site INT, id INT, version INT, PRIMARY KEY (site, id), KEY (id));
    CREATE TABLE posts (id INT PRIMARY KEY, site INT, author INT, version INT, KEY (author), KEY (site, author))"""
# The table that changes, and the query. Each row of the table concerns one key.
CASES = {
    "a direct bind": ("posts", "SELECT version FROM posts WHERE id = :id"),
    "a lookup": ("users", "SELECT u.version FROM posts p JOIN users u ON u.id = p.author WHERE p.id = :id"),
    "a lookup by two columns": ("members", "SELECT m.version FROM posts p JOIN members m "
                                           "ON m.site = p.site AND m.id = p.author WHERE p.id = :id"),
    "a lookup, and a subquery": ("users", "SELECT (SELECT version FROM users u WHERE u.id = p.author) AS version "
                                          "FROM posts p WHERE p.id = :id"),
}


def _catch_up(site, table, query, rows):
    """The seconds from the daemon's start until no key is stale, and until all are warm; its CPU; and the load."""
    memcached = site.new_memcached()
    cache, keys = CacheClient(memcached.port), [KEY % row for row in range(rows)]
    daemon = configure(site, [query_rule("post:{id}", query, database="shop", **{"as": "scalar"})],
                       memcached_cache(memcached.port), DEFAULTS)
    daemon.start()
    site.wait_settled()
    daemon.stop()
    plant(memcached, KEY, range(rows))
    for start in range(0, rows, BATCH):
        site.sql(f"UPDATE {table} SET version = version + 1 WHERE id >= {start} AND id < {min(rows, start + BATCH)}")
    right = {KEY % row: b"%d" % version for row, version in site.sql(f"SELECT id, version FROM {table}")}

    before, started = Load.so_far(site.db), time.monotonic()
    daemon.launch()
    fresh = wait_for_keys(cache, keys, lambda _, value: value != OLD) - started
    warm = wait_for_keys(cache, keys, lambda key, value: value == right[key]) - started
    daemon.wait_status(lambda status: status["ready"] and not status["ledger"]["entries"] and
                       not any(rule["cold_keys"] for rule in status["rules"]), "the second pass")
    site.wait_settled()
    load, cost = Load.so_far(site.db) - before, cost_so_far(daemon.process, 0)
    site.expect_now({key: right[key] for key in keys}, cache)
    resyncs = sum(daemon.resyncs().values())
    daemon.kill()
    memcached.kill()
    return fresh, max(fresh, warm), cost.cpu_seconds, load, resyncs


def queries(site, scaled, runs):
    site.sql(TABLES)
    selects, loaded = Selects(site), 0
    for rows in scaled(2_000), scaled(20_000):
        fill(site, "users", "n, 0", loaded, rows)
        fill(site, "members", "n % 1000, n, 0", loaded, rows)
        fill(site, "posts", "n, n % 1000, n, 0", loaded, rows)
        loaded = rows
        print(f"\nA backlog of {rows:,} updates under a query rule, each of which concerns one key in memcached\n"
              f"  {'':32}{'stale, s':>9}{'cold, s':>9}{'CPU s':>8}{LOAD_HEADING}{'resyncs':>9}")
        for name, (table, query) in CASES.items():
            fresh, warm, cpu, load, resyncs = middle_run(runs, lambda: _catch_up(site, table, query, rows))
            print(f"  {name:32}{fresh:9.2f}{warm:9.2f}{cpu:8.3f}{load}{resyncs:9}")
            seconds, load = middle_run(runs, lambda: selects.measure(query.replace(":id", "?"), range(rows), rows))
            print(f"  {'  its SELECTs alone':32}{seconds:18.2f}{'':8}{load}", flush=True)
