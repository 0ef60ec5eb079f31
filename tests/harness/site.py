"""Everything that one scenario runs on: a database, a cache and the daemon between them."""
import contextlib
import functools
import re

from . import config, existing, oracle
from .cache_client import CacheClient
from .daemon import Daemon
from .database import Database
from .ports import reserve_port
from .proxy import Proxy
from .redis_servers import Redis, RedisClient
from .replication import Replication
from .servers import Memcached
from .waiting import wait_until


class Site:
    """Parts start when first used. `shared_database` lends a running server of a flavor.

    Given an existing server, the site starts no other of its kind, and skips a scenario that asks for one.
    """

    def __init__(self, flavor, cache_kind, directory, shared_database=None, existing_database=None,
                 existing_memcached=None):
        self.flavor = flavor
        self.cache_kind = cache_kind
        self.directory = directory
        self.daemon = None
        self.daemons = []
        self.prints_logs = True  # on leaving; pytest shows them if the test failed
        self._shared_database = shared_database
        self._existing_database = existing_database
        self._existing_memcached = existing_memcached
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._cleanup:
            for daemon in self.daemons:  # last in, so they stop while their servers are up
                self._cleanup.callback(self._print_log, daemon)
                self._cleanup.push(daemon)

    def _print_log(self, daemon):
        if self.prints_logs:
            print(f"--- {daemon.log_path}\n{daemon.log[-20000:]}")

    # Servers

    @functools.cached_property
    def db(self):
        database = self._existing_database or self._shared_database(self.flavor)
        self._cleanup.callback(database.reset)
        return database

    @functools.cached_property
    def connection(self):
        return self.db.connect()

    @functools.cached_property
    def memcached(self):
        if not self._existing_memcached:
            return self.new_memcached()
        self._cleanup.callback(self._existing_memcached.reset)
        return self._existing_memcached

    @functools.cached_property
    def redis(self):
        return self.new_server(Redis())

    @functools.cached_property
    def cache(self):
        if self.cache_kind == "redis":
            return RedisClient(self.redis)
        return CacheClient(self.memcached.port if self.cache_kind == "memcached" else reserve_port())

    def new_server(self, server):
        return self._cleanup.enter_context(server)

    def create_user(self, name, grants):
        """An account that lasts until the scenario ends."""
        self.db.create_user(name, grants)
        self._cleanup.callback(self.db.unlogged, f"DROP USER {name}")

    def new_memcached(self, megabytes=128, *options, **place):
        if self._existing_memcached:
            existing.skip("a memcached of its own")
        return self._cleanup.enter_context(Memcached(megabytes, *options, **place))

    def new_database(self, *options, **settings):
        if self._existing_database:
            existing.skip("a database server of its own")
        return self._cleanup.enter_context(Database(self.flavor, *options, **settings))

    def use(self, database):
        """Sends the scenario's SQL to this server from now on, over a new connection."""
        self.db = database
        self.connection = database.connect()

    def use_own_database(self, *options, **settings):
        """For scenarios that need other options, or that harm the server."""
        self.use(self.new_database(*options, **settings))

    def new_replica(self, *options):
        return Replication(self.db, self.new_database(*options, gtids=self.db.gtids))

    def proxy_to(self, server):
        return self._cleanup.enter_context(Proxy(server.port))

    def set_global(self, name, value):
        """Changes a server setting until the scenario ends."""
        admin = self.db.admin
        self._cleanup.callback(admin.sql, f"SET GLOBAL {name} = %s", [admin.value(f"SELECT @@global.{name}")])
        admin.sql(f"SET GLOBAL {name} = %s", [value])

    # Steps

    def sql(self, statements, arguments=None):
        return self.connection.sql(statements, arguments)

    def insert(self, table, rows):
        self.sql(f"INSERT INTO {table} VALUES " + ",".join(self.connection.escape(tuple(row)) for row in rows))

    def configure(self, *rules, **settings):
        """Makes a daemon, with its own state, and does not start it."""
        if "source" not in settings:
            settings["source"] = config.source(self.db.port)
        if "caches" not in settings:
            make = getattr(config, f"{self.cache_kind}_cache")
            settings["caches"] = [make(self.cache.port)]
        settings = {"fill_window": "200ms", "audit_interval": "0s", "rules": list(rules) or None, **settings}
        return self.new_daemon(**settings)

    def new_daemon(self, **settings):
        """The same with no defaults, as for a config that the scenario gets elsewhere."""
        self.daemon = Daemon(self.directory / f"daemon{len(self.daemons)}", **settings)
        self.daemons.append(self.daemon)
        return self.daemon

    def start(self, *rules, **settings):
        self.configure(*rules, **settings).start()
        return self.daemon

    def wait_applied(self):
        return self.daemon.wait_applied(self.db)

    def wait_settled(self):
        return self.daemon.wait_settled(self.db)

    # Expectations map keys to text, bytes, an oracle's row, or None for an absent key.

    def selected(self, *rules):
        """What the storing rules, by default the daemon's, make of the rows that SELECT returns."""
        values = {}
        for rule in rules or self.daemon.settings["rules"]:
            values.update(oracle.expected_values(self.db, rule))
        assert values, "the tables are empty"
        return values

    def faults(self, expected, cache=None):
        return oracle.faults(expected, (cache or self.cache).get_many(expected))

    def expect_now(self, expected, cache=None):
        faults = self.faults(expected, cache)
        assert not faults, _summary(faults)

    def expect(self, expected, cache=None):
        """After the first pass, so the values must have come from the stream."""
        self.wait_applied()
        self.expect_now(expected, cache)

    def expect_settled(self, expected, cache=None):
        self.wait_settled()
        self.expect_now(expected, cache)

    def expect_eventually(self, expected, cache=None):
        """For changes that no binlog position marks."""
        wait_until(lambda: not self.faults(expected, cache), lambda: _summary(self.faults(expected, cache)))

    def expect_refusal(self, status, message, *rules, **settings):
        """The daemon does not start, and says why."""
        self.configure(*rules, **settings).launch()
        assert self.daemon.wait_exit() == status
        assert re.search(message, self.daemon.log, re.I), f"the log does not say {message!r}"

    @contextlib.contextmanager
    def resync(self, rule_name, cause):
        """The steps inside make the daemon resync the rule and log a cause that matches the pattern."""
        finished = self.daemon.resyncs()[rule_name]
        logged = len(self.daemon.logged("resync", rule_name, cause))
        yield
        self.daemon.wait_status(lambda _: self.daemon.resyncs()[rule_name] > finished, f"a resync of {rule_name}")
        self.wait_settled()
        assert len(self.daemon.logged("resync", rule_name, cause)) > logged, f"no resync was logged for {cause!r}"

    @contextlib.contextmanager
    def no_resync(self):
        finished = self.daemon.resyncs()
        yield
        self.wait_settled()
        assert self.daemon.resyncs() == finished, "the daemon resynced"


def _summary(faults):
    return f"{len(faults)} wrong keys:\n" + "\n".join(faults[:10])
