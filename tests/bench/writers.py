"""The programs that are compared. Each is made before the writes, and then follows them from there."""
import pathlib
import shutil
import time

from harness.cache_client import CacheClient
from harness.config import embedded_cache, memcached_cache
from harness.flavors import CACHE_DIR
from harness.ports import is_listening, reserve_port
from harness.process import run, spawn
from harness.waiting import wait_until

from . import table
from .measuring import Cost, build, cost_so_far

HERE = pathlib.Path(__file__).parent
DEFAULTS = {"fill_window": None, "audit_interval": None}
NO_WINDOW = DEFAULTS | {"fill_window": "0s"}
TIMEOUT = 600
ZONGJI = CACHE_DIR / "zongji"


def configure(site, rules, cache, settings):
    daemon = site.configure(*rules, caches=[cache], **settings)
    daemon.timeout = TIMEOUT
    daemon.poll = 0.05  # each look at /status costs the daemon some CPU
    return daemon


def time_arrival(port, rows, launch, count=table.held):
    """The seconds from starting a program until the cache itself says that it has every row."""
    started = time.monotonic()
    launch()
    wait_until(lambda: is_listening(port), "the cache to listen", TIMEOUT, 0.002)
    wait_until(lambda: count(CacheClient(port)) >= rows, "every row", TIMEOUT, 0.005)
    return time.monotonic() - started


class Stoker:
    """A stopped daemon with a cache of its own, whose checkpoint is the binlog's present end."""

    def __init__(self, site, settings, megabytes, embedded=False, rules=(table.RULE,)):
        self.site = site
        self.memcached = None if embedded else site.new_memcached(megabytes)
        self.port = reserve_port() if embedded else self.memcached.port
        cache = embedded_cache(self.port, memory=f"{megabytes}MB") if embedded else memcached_cache(self.port)
        self.daemon = configure(site, rules, cache, settings)
        self.daemon.start()
        self.daemon.wait_settled(site.db)
        self.daemon.stop()

    def start(self):
        self.daemon.start()

    def stop(self):
        self.daemon.stop()
        if self.memcached:
            self.memcached.kill()

    def catch_up(self, rows, check=table.check_arrival, count=table.held, from_first_row=False):
        """CPU and memory include any second pass."""
        start_up = time_arrival(self.port, 1, self.daemon.launch, count)
        left_out = cost_so_far(self.daemon.process, start_up) if from_first_row else Cost(0, 0, 0)
        seconds = start_up + time_arrival(self.port, rows, lambda: None, count)
        self.daemon.poll = 0.5  # this wait is not timed
        status = self.daemon.wait_settled(self.site.db)
        cost = cost_so_far(self.daemon.process, seconds)
        assert status["rows"] == rows, f"not all streamed: {status}"
        assert not (self.memcached and any(self.daemon.resyncs().values())), "it resynced"
        check(self.site, CacheClient(self.port), rows)
        self.writes = self.memcached and CacheClient(self.port).stat("cmd_set")
        self.stop()
        return Cost(seconds - left_out.seconds, cost.cpu_seconds - left_out.cpu_seconds, cost.peak_mib)


class Zongji:
    @staticmethod
    def install():
        """Returns whether it can be run."""
        if shutil.which("npm") and not ZONGJI.exists():
            run(["npm", "install", "--no-package-lock", "--ignore-scripts", "--prefix", ZONGJI, "@vlasky/zongji@0.9.0"])
        return ZONGJI.exists() and shutil.which("node")

    def __init__(self, site, megabytes):
        self.site = site
        self.memcached = site.new_memcached(megabytes)
        self.port = self.memcached.port
        self.position = site.db.binlog_end()
        self.log = site.directory / f"zongji{self.port}.log"

    def _launch(self):
        self.process = spawn(["node", HERE / "zongji_writer.mjs", ZONGJI, self.site.db.port, self.port, *self.position],
                             self.log)

    def start(self):
        self._launch()
        wait_until(lambda: "ready" in self.log.read_text(), "the Node writer to attach")

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.memcached.kill()

    def catch_up(self, rows, check=table.check_arrival, count=table.held):
        seconds = time_arrival(self.port, rows, self._launch, count)
        cost = cost_so_far(self.process, seconds)
        check(self.site, CacheClient(self.port), rows)
        self.stop()
        return cost


class Limits:
    """See limits.c."""

    def __init__(self, site):
        self.site = site
        self.program = build(site, "limits", "libmariadb")

    def _cost(self, *arguments):
        return Cost(*map(float, run([self.program, *arguments]).split()), float("nan"))

    def receive(self, first_file):
        return self._cost("receive", self.site.db.port, first_file)

    def send(self, rows, megabytes):
        memcached = self.site.new_memcached(megabytes)
        cost = self._cost("send", memcached.port, rows)
        assert CacheClient(memcached.port).stat("curr_items") == rows
        memcached.kill()
        return cost
