"""Whether a row costs the same among more rows, and among more rules."""
import time

from harness import oracle
from harness.config import set_rule

from . import table
from .backlogs import SETTLING_SECONDS
from .measuring import median, print_cost, print_heading, print_ratio, warm_memory
from .writers import DEFAULTS, Stoker

MEGABYTES = 128  # so that memcached evicts in every case


def _measure(site, rules, rows, runs, write):
    def check(site, cache, rows):
        site.expect_now(oracle.expected_values(site.db, rules[-1], where=f"id >= {rows - table.BATCH}"), cache)
    writers = [Stoker(site, DEFAULTS, MEGABYTES, rules=rules) for _ in range(runs)]
    write()
    time.sleep(SETTLING_SECONDS)
    return median(warm_memory() or writer.catch_up(rows, check, table.passed, from_first_row=True)
                  for writer in writers)


def _insert_into_each(site, names, rows):
    """The last table gets the last rows."""
    for batch, start in enumerate(range(0, rows, table.BATCH), -rows // table.BATCH):
        table.insert(site, start, min(rows, start + table.BATCH), names[batch % len(names)])


def scaling(site, scaled, runs):
    rows, tables = scaled(1_000_000), 1000
    print_heading(f'Backlog A with more rows, and with more rules, from the first row on; default settings, '
                  f'{MEGABYTES} MB of memcached')
    base = _measure(site, [table.RULE], rows, runs, lambda: table.insert(site, 0, rows))
    print_cost(f"{rows:,} rows, 1 rule", rows, base)

    site.sql("TRUNCATE sbtest")
    longer = _measure(site, [table.RULE], 10 * rows, runs, lambda: table.insert(site, 0, 10 * rows))
    print_cost(f"{10 * rows:,} rows, 1 rule", 10 * rows, longer)

    names = [f"sb{number:04}" for number in range(tables)]
    for name in names:
        site.sql(f"CREATE TABLE {name} LIKE sbtest")
    wider = _measure(site, list(map(set_rule, names)), rows, runs, lambda: _insert_into_each(site, names, rows))
    print_cost(f"{rows:,} rows, {tables:,} rules and tables", rows, wider)
    print_ratio("time a row, ten times the rows / one", longer.seconds / 10, base.seconds)
    print_ratio("CPU a row, likewise", longer.cpu_seconds / 10, base.cpu_seconds)
    print_ratio(f"time a row, {tables:,} rules / one", wider.seconds, base.seconds)
    print_ratio("CPU a row, likewise", wider.cpu_seconds, base.cpu_seconds)
