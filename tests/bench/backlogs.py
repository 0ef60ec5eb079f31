"""Catching up with a binlog, beside the peers and the limits."""
import json
import time

from harness.cache_client import CacheClient
from harness.config import delete_rule
from harness.waiting import wait_until

from . import table
from .measuring import (Cost, cost_of_printing, cost_so_far, count_lines, median, print_cost, print_heading,
                        print_ratio, warm_memory)
from .writers import DEFAULTS, NO_WINDOW, TIMEOUT, Limits, Stoker, Zongji

RECEIVE, SEND = "limit: receive and discard", "limit: send ready-made sets"
PRINTER, NODE = "mysqlbinlog -v, printing only", "@vlasky/zongji"
FAST, USUAL, EMBEDDED = 'stoker, fill_window = "0s"', "stoker, default settings", "stoker, default, embedded store"
SETTLING_SECONDS = 3.1  # fill_window and the fence's grace: a younger commit needs a second pass, an older one may not
LATE_SECONDS = 8


def _backlog(site, rows, runs, write, check=table.check_arrival, count=table.held):
    site.sql("FLUSH BINARY LOGS")
    first_file, _ = site.db.binlog_end()
    megabytes, limits = 64 + rows // 2000, Limits(site)
    makers = {NODE: lambda: Zongji(site, megabytes)} if Zongji.install() else {}
    makers |= {FAST: lambda: Stoker(site, NO_WINDOW, megabytes), USUAL: lambda: Stoker(site, DEFAULTS, megabytes),
               EMBEDDED: lambda: Stoker(site, DEFAULTS, megabytes, embedded=True)}
    writers = {name: [make() for _ in range(runs)] for name, make in makers.items()}
    write()
    time.sleep(SETTLING_SECONDS)

    command = site.db.client_command("mysqlbinlog", "--read-from-remote-server", "--to-last-log", "-v", first_file)
    assert count_lines(command, "^### \\(INSERT\\|UPDATE\\)") == rows
    measures = {RECEIVE: lambda run: limits.receive(first_file), SEND: lambda run: limits.send(rows, megabytes),
                PRINTER: lambda run: cost_of_printing(command)}
    measures |= {name: lambda run, name=name: writers[name][run].catch_up(rows, check, count) for name in writers}
    # Interleaved, so that a busy moment of the machine favours nobody.
    samples = [{name: warm_memory() or measure(run) for name, measure in measures.items()} for run in range(runs)]
    costs = {name: median(sample[name] for sample in samples) for name in measures}
    for name, cost in costs.items():
        print_cost(name, rows, cost)
    if NODE not in costs:
        print(f"  {NODE} was left out, as it needs node and npm")
    print_ratio('time, default settings / "0s"', costs[USUAL].seconds, costs[FAST].seconds)
    print_ratio("rows/s, stoker / ready-made sets", costs[SEND].seconds, costs[USUAL].seconds)
    print_ratio("CPU, mysqlbinlog / stoker", costs[PRINTER].cpu_seconds, costs[USUAL].cpu_seconds)
    print_ratio("rows/s, embedded store / mysqlbinlog", costs[PRINTER].seconds, costs[EMBEDDED].seconds)
    print(f"  writes sent, in the worst run: {max(writer.writes for writer in writers[USUAL]):,}")


def inserts(site, scaled, runs):
    rows = scaled(1_000_000)
    print_heading(f"Backlog A: {rows:,} inserts, {table.BATCH:,} a transaction, into memcached")
    _backlog(site, rows, runs, lambda: table.insert(site, 0, rows))


def updates(site, scaled, runs):
    rows = scaled(200_000)
    print_heading(f"Backlog B: {rows:,} single-row updates, into memcached")
    table.insert_unlogged(site, 0, rows)
    _backlog(site, rows, runs, lambda: table.update_each(site, rows))


def hot(site, scaled, runs):
    rounds = scaled(500)
    print_heading(f"Backlog C: the same {table.BATCH:,} rows updated {rounds:,} times, into memcached")
    table.insert_unlogged(site, 0, table.BATCH)
    site.sql("SET sql_log_bin = 0; UPDATE sbtest SET k = 0; SET sql_log_bin = 1")

    def write():
        for _ in range(rounds):
            site.sql("UPDATE sbtest SET k = k + 1")

    def count(cache):
        """Each round writes the last row last."""
        value = cache.get(f"sbtest:{table.BATCH - 1}")
        return json.loads(value)["k"] * table.BATCH if value else 0

    def check(site, cache, _rows):
        site.expect_now(site.selected(table.RULE), cache)

    _backlog(site, rounds * table.BATCH, runs, write, check, count)


def _late_pass(follower, rows):
    """The daemon is frozen until every late pass is due. The time ends when memcached has seen them all."""
    daemon, cache = follower.daemon, CacheClient(follower.port)

    def visits():
        return cache.stat("cmd_get") + cache.stat("delete_misses")

    daemon.start()
    assert not daemon.wait_settled(follower.site.db)["late_pass"]["passes"], "late passes began during the catch-up"
    with daemon.frozen():
        time.sleep(LATE_SECONDS)
        goal, before = visits() + rows, cost_so_far(daemon.process, time.monotonic())
    wait_until(lambda: visits() >= goal, "the last late pass", TIMEOUT, 0.005)
    after = cost_so_far(daemon.process, time.monotonic() - before.seconds)
    daemon.wait_status(lambda status: status["late_pass"] == {"entries": 0, "passes": rows, "repairs": 0}, "its count")
    follower.stop()
    return Cost(after.seconds, after.cpu_seconds - before.cpu_seconds, after.peak_mib)


def late(site, scaled, _runs):
    print_heading("The late pass of backlog A into memcached, one run each")
    loaded, settings = 0, DEFAULTS | {"late_fill_window": f"{LATE_SECONDS}s"}
    for rows in map(scaled, (100_000, 1_000_000)):
        rules = {"set": table.RULE, "delete": delete_rule("sbtest")}
        followers = {action: Stoker(site, settings, 64 + rows // 2000, rules=[rule]) for action, rule in rules.items()}
        table.insert(site, loaded, loaded + rows)
        loaded += rows
        for action, follower in followers.items():
            print_cost(f"{rows:,} keys, a {action} rule", rows, _late_pass(follower, rows))
