"""What the parts that make stoker read the database have in common."""
import dataclasses
import random
import statistics
import time

from harness.process import run

from .measuring import build, cost_so_far
from .table import BATCH
from .writers import TIMEOUT

KEYS_PER_LOOK = 100
ROWS_READ = "Handler_read_key", "Handler_read_next", "Handler_read_prev", "Handler_read_rnd_next"
LOAD_HEADING = f"{'SELECTs':>9}{'rows read':>11}{'server CPU':>12}"


@dataclasses.dataclass
class Load:
    """The work of the database, on all its connections."""
    selects: int
    rows: int
    cpu_seconds: float

    @staticmethod
    def so_far(database):
        status = dict(database.admin.sql("SHOW GLOBAL STATUS WHERE Variable_name IN %s", [("Com_select", *ROWS_READ)]))
        return Load(int(status["Com_select"]), sum(int(status[name]) for name in ROWS_READ),
                    cost_so_far(database.process, 0).cpu_seconds)

    def __sub__(self, earlier):
        return Load(self.selects - earlier.selects, self.rows - earlier.rows, self.cpu_seconds - earlier.cpu_seconds)

    def __str__(self):
        return f"{self.selects:9,}{self.rows:11,}{self.cpu_seconds:12.3f}"


def middle_run(runs, measure):
    """Of several runs that each give a tuple, the one with the median first figure."""
    results = [measure() for _ in range(runs)]
    middle = statistics.median_low(result[0] for result in results)
    return next(result for result in results if result[0] == middle)


def fill(site, table, expressions, first, end):
    """Adds a row for each number `n` in a range. Nothing is logged."""
    site.sql("SET sql_log_bin = 0")
    for start in range(first, end, BATCH):
        site.sql(f"INSERT INTO {table} SELECT {expressions} FROM (SELECT {start} + n AS n FROM numbers) AS counted "
                 f"WHERE n < {end}")
    site.sql("SET sql_log_bin = 1")


def wait_for_keys(cache, keys, is_done):
    """Returns the time of the look after the last one that found a key whose value was not done.

    The looks stay with a hundred keys until those are done, so that they cost the cache little. The keys are shuffled,
    or stoker could finish those hundred first, and do the others unseen while the looks go round.
    """
    deadline, keys, done_at = time.monotonic() + TIMEOUT, list(keys), None
    random.Random(0).shuffle(keys)
    while keys:
        values = cache.get_many(keys[-KEYS_PER_LOOK:])
        done_at = done_at or time.monotonic()
        if all(is_done(key, value) for key, value in values.items()):
            del keys[-KEYS_PER_LOOK:]
        else:
            assert time.monotonic() < deadline, f"waited in vain for {values}"
            time.sleep(min(0.02, (time.monotonic() - deadline + TIMEOUT) / 20))
            done_at = None
    return done_at


class Selects:
    """See selects.c."""

    def __init__(self, site):
        self.database = site.db
        self.program = build(site, "selects", "libmariadb")

    def measure(self, select, numbers, rows):
        """The seconds and the load."""
        before = Load.so_far(self.database)
        seconds, returned = run([self.program, self.database.port, select, numbers.start, numbers.stop]).split()
        assert int(returned) == rows, f"{returned} rows, not {rows}"
        return float(seconds), Load.so_far(self.database) - before
