"""Compares what the caches hold with what the daemon says of them, while something keeps it busy."""
import concurrent.futures
import itertools
import socket
import time

from harness.cache_client import CacheClient
from harness.config import memcached_cache, set_rule
from harness.ports import HOST

from .measuring import cost_so_far
from .writers import DEFAULTS

OLD = b"old"
BEAT = 0.1  # seconds between commits of the canary, and of a steady writer
POLL = 0.05
CANARY_ROWS = 3000


def plant(memcached, template, ids):
    """Stores the old value in each key, as an application would have."""
    line = f"set {template} 0 0 {len(OLD)} noreply\r\n".encode() + OLD + b"\r\n"
    with socket.create_connection((HOST, memcached.port)) as connection:
        connection.sendall(b"".join(line % each for each in ids) + b"version\r\n")
        connection.recv(100)


class Probe:
    """Some keys of one rule. Its true lag is the age of the oldest commit of which a key still holds the old value."""

    def __init__(self, label, rule, cache):
        self.label, self.rule, self.cache = label, rule, cache
        self.commits = []  # (time, keys), for those that may still be stale
        self.long_lag_seen = 0  # when the true lag was last over 2 s
        self.longest = self.most_under = self.most_over = 0

    def note_commit(self, keys):
        self.commits.append((time.monotonic(), list(keys)))

    def true_lag(self):
        while self.commits:
            committed, keys = self.commits[0]
            asked = time.monotonic()
            keys[:] = [key for key, value in self.cache.get_many(keys).items() if value == OLD]
            if keys:
                self.longest = max(self.longest, asked - committed)
                return asked - committed
            self.commits.pop(0)
        return 0

    def compare(self, before, reported, after):
        """Takes the true lag from just before and just after the report.

        A long lag ends at a stroke, with a commit's last write. The daemon gets a second to hear that it has landed.
        """
        self.most_under = max(self.most_under, min(before, after) - reported)
        if after > 2:
            self.long_lag_seen = time.monotonic()
        if after > 2 or time.monotonic() > self.long_lag_seen + 1:
            self.most_over = max(self.most_over, reported - max(before, after))

    def __str__(self):
        stale = f"{'over ' if self.true_lag() > 1 else ''}{self.longest:.2f}"
        return f"  {self.label:44}{stale:>12}{self.most_under:14.2f}{self.most_over:15.2f}"


class Watch:
    """A daemon on default settings with the given rules, and two canaries: one in their cache, and one in another."""

    def __init__(self, site, *rules, pool=None, caches=(), **settings):
        self.site = site
        other = site.new_memcached()
        site.sql("CREATE TABLE canary (id INT PRIMARY KEY, v TEXT)")
        site.insert("canary", ((row, OLD) for row in range(CANARY_ROWS)))
        self.daemon = site.configure(
            *({"caches": ["pool"]} | rule for rule in rules),
            *(set_rule("canary", name=cache, value="{v}", caches=[cache]) for cache in ("pool", "other")),
            caches=[memcached_cache((pool or site.memcached).port), memcached_cache(other.port, name="other"), *caches],
            **DEFAULTS, **settings)
        self.daemon.timeout = 120
        self.daemon.start()
        for memcached in site.memcached, other:
            plant(memcached, "canary:%d", range(CANARY_ROWS))
        self.canaries = [Probe("another rule, in the same memcached", "pool", site.cache),
                         Probe("another rule, in another memcached", "other", CacheClient(other.port))]
        self.probes = list(self.canaries)
        self.is_over = False
        self.first_failure = None  # of /healthz: the true lag at that time, and the reason
        self.worst_while_healthy = 0
        self.status = None

    def probe(self, label, rule, cache=None):
        self.probes.append(Probe(label, rule, cache or self.site.cache))
        return self.probes[-1]

    def beats(self):
        """Counts at a steady rate until the watch is over."""
        started = time.monotonic()
        for beat in itertools.takewhile(lambda _: not self.is_over, itertools.count()):
            time.sleep(max(0, started + beat * BEAT - time.monotonic()))
            yield beat

    def _write_canary(self):
        with self.site.db.connect() as connection:
            for beat in self.beats():
                connection.sql(f"UPDATE canary SET v = 'new' WHERE id = {beat}")
                for canary in self.canaries:
                    canary.note_commit([f"canary:{beat}"])

    def _sample(self):
        before = [probe.true_lag() for probe in self.probes]
        self.status = status = self.daemon.status()
        after = [probe.true_lag() for probe in self.probes]
        for probe, *lags in zip(self.probes, before, after):
            reported = max(rule["lag_seconds"] for rule in status["rules"] if rule["name"] == probe.rule)
            probe.compare(lags[0], reported, lags[1])
        true_lag = max(map(min, before, after))
        if status["healthy"]:
            self.worst_while_healthy = max(self.worst_while_healthy, true_lag)
        elif not self.first_failure:
            self.first_failure = true_lag, status["problems"][0]

    def _is_done(self):
        return not (self.status["ledger"]["entries"] or
                    any(probe.commits for probe in self.probes if probe not in self.canaries) or
                    any(rule["cold_keys"] or rule["state"] != "live" for rule in self.status["rules"]))

    def _selects(self):
        return int(self.site.db.admin.sql("SHOW GLOBAL STATUS LIKE 'Com_select'")[0][1])

    def run(self, write, least, most):
        """Calls `write`, and watches for `most` seconds; or until all is right and warm, but for `least` seconds."""
        selects, started = self._selects(), time.monotonic()
        with concurrent.futures.ThreadPoolExecutor() as threads:
            writers = [threads.submit(self._write_canary), threads.submit(write)]
            try:
                while (seconds := time.monotonic() - started) < most:
                    self._sample()
                    if seconds > least and writers[1].done() and self._is_done():
                        break
                    time.sleep(POLL)
            finally:
                self.is_over = True
            self._report(seconds, self._selects() - selects)
            for writer in writers:
                writer.result()
        self.daemon.kill()

    def _report(self, seconds, selects):
        print(f"  {'keys of':44}{'stale for, s':>12}{'lag too low':>14}{'lag too high':>15}", *self.probes, sep="\n")
        if self.first_failure:
            print("  /healthz first failed at a true lag of %.1f s: %s" % self.first_failure)
        print(f"  /healthz passed at true lags of up to {self.worst_while_healthy:.1f} s")
        print(f"  in {seconds:.0f} s: {selects:,} SELECTs; {sum(rule['cold_keys'] for rule in self.status['rules']):,} "
              f"keys still to warm up; peak {cost_so_far(self.daemon.process, seconds).peak_mib:.1f} MiB", flush=True)
