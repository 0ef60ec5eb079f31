"""Catching up with a binlog, beside the peers and the limits."""
from . import table
from .measuring import cost_of_printing, count_lines, median, print_cost, print_heading, print_ratio, warm_memory
from .writers import DEFAULTS, NO_WINDOW, Limits, Stoker, Zongji

RECEIVE, SEND = "limit: receive and discard", "limit: send ready-made sets"
PRINTER, NODE = "mysqlbinlog -v, printing only", "@vlasky/zongji"
FAST, USUAL, EMBEDDED = 'stoker, fill_window = "0s"', "stoker, default settings", 'stoker, "0s", embedded store'


def _backlog(site, rows, runs, write):
    site.sql("FLUSH BINARY LOGS")
    first_file, _ = site.db.binlog_end()
    megabytes, limits = 64 + rows // 2000, Limits(site)
    makers = {NODE: lambda: Zongji(site, megabytes)} if Zongji.install() else {}
    makers |= {FAST: lambda: Stoker(site, NO_WINDOW, megabytes), USUAL: lambda: Stoker(site, DEFAULTS, megabytes),
               EMBEDDED: lambda: Stoker(site, NO_WINDOW, megabytes, embedded=True)}
    writers = {name: [make() for _ in range(runs)] for name, make in makers.items()}
    write()

    command = site.db.client_command("mysqlbinlog", "--read-from-remote-server", "--to-last-log", "-v", first_file)
    assert count_lines(command, "^### \\(INSERT\\|UPDATE\\)") == rows
    measures = {RECEIVE: lambda: limits.receive(first_file), SEND: lambda: limits.send(rows, megabytes),
                PRINTER: lambda: cost_of_printing(command)}
    measures |= {name: lambda name=name: writers[name].pop().catch_up(rows) for name in writers}
    # Interleaved, so that a busy moment of the machine favours nobody.
    samples = [{name: warm_memory() or measure() for name, measure in measures.items()} for _ in range(runs)]
    costs = {name: median(sample[name] for sample in samples) for name in measures}
    for name, cost in costs.items():
        print_cost(name, rows, cost)
    if NODE not in costs:
        print(f"  {NODE} was left out, as it needs node and npm")
    print_ratio("CPU, mysqlbinlog / stoker", costs[PRINTER].cpu_seconds, costs[FAST].cpu_seconds)
    print_ratio("rows/s, stoker / ready-made sets", costs[SEND].seconds, costs[FAST].seconds)
    print_ratio("rows/s, embedded store / mysqlbinlog", costs[PRINTER].seconds, costs[EMBEDDED].seconds)
    print(f"  seconds that default settings add: {costs[USUAL].seconds - costs[FAST].seconds:.2f}")


def inserts(site, scaled, runs):
    rows = scaled(1_000_000)
    print_heading(f"Backlog A: {rows:,} inserts, {table.BATCH:,} a transaction, into memcached")
    _backlog(site, rows, runs, lambda: table.insert(site, 0, rows))


def updates(site, scaled, runs):
    rows = scaled(200_000)
    print_heading(f"Backlog B: {rows:,} single-row updates, into memcached")
    table.insert_unlogged(site, 0, rows)
    _backlog(site, rows, runs, lambda: table.update_each(site, rows))
