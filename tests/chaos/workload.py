"""The application: writers, and cache-aside readers that store what they read a little late, or very late."""
import concurrent.futures
import contextlib
import functools
import heapq
import random
import threading
import time

import pymysql

from .cluster import CUSTOMERS, EMAILS, IDS

WRITERS = 3
READERS = 2
HOT_IDS = IDS[:100]
FILL_WINDOW = 1.0
LATE_FILL_WINDOW = 3.0
FILL_DELAYS = {(0, 0.5): 9, (FILL_WINDOW, 2.6): 1}  # ranges of seconds, with their weights

WRITES = {
    "UPDATE users SET version = {version} WHERE id = {id}": 10,
    "UPDATE IGNORE users SET email = 'u{email}', version = {version} WHERE id = {id}": 2,
    "UPDATE IGNORE users SET id = {other_id} WHERE id = {id}": 1,
    "INSERT IGNORE INTO users (id, email, version) VALUES ({id}, 'u{email}', {version})": 3,
    "DELETE FROM users WHERE id = {id}": 1,
    "REPLACE INTO orders (id, customer, version) VALUES ({id}, {customer}, {version})": 3,
    "DELETE FROM orders WHERE id = {id}": 1,
}
FILLS = {b"page:%d": b"version %(version)d", b"user:%d": b'{"id":%(id)d,"version":%(version)d}'}

# Deadlocks, lost connections, and a customer that a fault has just removed.
EXPECTED_ERRORS = pymysql.OperationalError, pymysql.InterfaceError, pymysql.IntegrityError, OSError


def _some_id(rng):
    return rng.choice(rng.choice([HOT_IDS, IDS]))


class Workload:
    def __init__(self, cluster, rng):
        self.cluster = cluster
        self.late_fills = set()  # beyond fill_window, so that only the late pass undoes them
        self.overruns = set()  # those that a busy machine delayed beyond late_fill_window, and so outside the promise
        self._rng = rng
        self._commits = [0] * WRITERS
        self._stop = threading.Event()
        self._pool = concurrent.futures.ThreadPoolExecutor(WRITERS + READERS)
        self._tasks = []

    @property
    def commits(self):
        """Transactions that changed a row."""
        for task in self._tasks:
            if task.done():
                task.result()
        return sum(self._commits)

    def start(self):
        self._stop.clear()
        loops = [functools.partial(self._write, index) for index in range(WRITERS)] + [self._read] * READERS
        self._tasks = [self._pool.submit(loop, random.Random(self._rng.random())) for loop in loops]

    def stop(self):
        self._stop.set()
        for task in self._tasks:
            task.result()

    def _write(self, index, rng):
        while not self._stop.wait(0.02):
            with contextlib.suppress(*EXPECTED_ERRORS), self.cluster.primary.connect() as connection:
                while not self._stop.is_set():
                    self._commits[index] += _transact(connection, rng)

    def _read(self, rng):
        fills = []
        while not self._stop.is_set() or fills:
            if not self._stop.is_set():
                with contextlib.suppress(*EXPECTED_ERRORS):
                    heapq.heappush(fills, self._look_up(rng))
            while fills and fills[0][0] <= time.monotonic():
                self._fill(*heapq.heappop(fills)[1:])
            time.sleep(0.02)

    def _look_up(self, rng):
        """Reads the rows of keys that miss, and now and then of one that hits, as if it had expired."""
        cache = rng.choice([self.cluster.embedded, self.cluster.pool])
        key, value = rng.choice(list(FILLS.items()))
        ids = {_some_id(rng) for _ in range(30)}
        cached = cache.get_many(key % row_id for row_id in ids)
        wanted = [row_id for row_id in ids if cached[key % row_id] is None or rng.random() < 0.1]
        with rng.choice(self.cluster.readable).connect() as connection:
            read_at = time.monotonic()
            rows = connection.sql("SELECT id, version FROM users WHERE id IN %s", [[-1, *wanted]])
        values = {key % row_id: value % {b"id": row_id, b"version": version} for row_id, version in rows}
        delays = rng.choices(list(FILL_DELAYS), FILL_DELAYS.values())[0]
        return read_at + rng.uniform(*delays), read_at, cache, values

    def _fill(self, read_at, cache, values):
        with contextlib.suppress(OSError):
            cache.set_many(values)
        for window, fills in (FILL_WINDOW, self.late_fills), (LATE_FILL_WINDOW, self.overruns):
            if time.monotonic() - read_at > window:
                fills.update((cache.port, key, value) for key, value in values.items())


def _change(connection, rng):
    statement = rng.choices(list(WRITES), WRITES.values())[0]
    return connection.query(statement.format(id=_some_id(rng), other_id=rng.choice(IDS), email=rng.choice(EMAILS),
                                             customer=rng.choice(CUSTOMERS), version=rng.getrandbits(48))) > 0


def _transact(connection, rng):
    """Whether a change was committed."""
    if rng.random() < 0.9:
        return _change(connection, rng)
    connection.begin()
    changed = _change(connection, rng) | _change(connection, rng)
    connection.query("SAVEPOINT undone")
    _change(connection, rng)
    connection.query("ROLLBACK TO undone")
    if rng.random() < 0.2:
        connection.rollback()
        return False
    connection.commit()
    return changed
